// With skipLibCheck off, the compiler checks every declaration that these reach.
export * as sdk from 'contrail-mq';
export * as cdk from 'contrail-mq/cdk';
export * as connect from 'contrail-mq/connect';
export * as dynamodb from 'contrail-mq/dynamodb';
export * as kinesis from 'contrail-mq/kinesis';
export * as lambda from 'contrail-mq/lambda';
export * as local from 'contrail-mq/local';
export * as topology from 'contrail-mq/topology';
