import kinesalite from 'kinesalite';

const server = kinesalite({ path: process.argv[2], createStreamMs: 0, shardLimit: 100 });
server.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}`));
