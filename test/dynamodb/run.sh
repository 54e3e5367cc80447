#!/usr/bin/env bash
# Runs the storage tests against Amazon's DynamoDB Local, whose licence is in its package. Needs Linux, Java and ip.
set -euo pipefail

# Its package is 57 MB and depends on the Amplify CLI, so it is unpacked here rather than installed for everyone.
export DYNAMODB_LOCAL=node_modules/.cache/dynamodb-local
if [ ! -d "$DYNAMODB_LOCAL" ]; then
  mkdir -p "$DYNAMODB_LOCAL.new"
  (cd "$DYNAMODB_LOCAL.new" && tar --extract --file "$(npm pack --silent amplify-dynamodb-simulator)")
  mv "$DYNAMODB_LOCAL.new/package/emulator" "$DYNAMODB_LOCAL"
  rm -r "$DYNAMODB_LOCAL.new"
fi

# It has no option to bind one address, so it and the tests get a network that has nothing but loopback.
exec unshare --net --map-root-user sh -c 'ip link set lo up && exec "$@"' - \
  vitest run --config test/dynamodb/vitest.config.ts "$@"
