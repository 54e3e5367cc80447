export function lines(message, out) {
  out.emit({ word: message.body.toString() });
}

export function join(tuple, out) {
  out.emit(tuple.values);
}
