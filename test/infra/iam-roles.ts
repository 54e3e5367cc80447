import { runSimulation } from '@cloud-copilot/iam-simulate';

const policyOf = (Statement) => ({ Version: '2012-10-17', Statement });

/**
 * What a template gives a role, as one statement for each action and resource. One with a `Principal` comes from the
 * policy of a function that the role may invoke.
 */
function grantsOf(ofType, roleArn) {
  const role = ofType('IAM::Role').find(({ arn }) => arn === roleArn);
  const attached = ofType('IAM::Policy').filter(({ Roles }) => Roles.includes(role.name));
  const own = [...(role.Policies ?? []), ...attached]
    .flatMap(({ PolicyDocument }) => PolicyDocument.Statement)
    .flatMap((statement) =>
      [statement.Action]
        .flat()
        .flatMap((Action) => [statement.Resource].flat().map((Resource) => ({ ...statement, Action, Resource }))),
    );
  const given = ofType('Lambda::Permission')
    .filter(({ Principal }) => Principal === roleArn)
    .map(({ Action, FunctionName }) => ({
      Effect: 'Allow',
      Principal: { AWS: roleArn },
      Action,
      Resource: FunctionName,
    }));
  return [...own, ...given];
}

/** Asks the IAM simulator whether a role with these grants may make a call. */
async function allows(roleArn, grants, { action, resource }) {
  const given = grants.filter(({ Principal, Resource }) => Principal && Resource === resource);
  const { errors, overallResult } = await runSimulation(
    {
      request: {
        principal: roleArn,
        action,
        resource: { resource, accountId: roleArn.split(':')[4] },
        contextVariables: {},
      },
      identityPolicies: [{ name: 'role', policy: policyOf(grants.filter(({ Principal }) => !Principal)) }],
      resourcePolicy: given.length > 0 ? policyOf(given) : undefined,
      serviceControlPolicies: [],
      resourceControlPolicies: [],
    },
    {},
  );
  if (errors) throw new Error(`Cannot simulate ${action} on ${resource}: ${JSON.stringify(errors)}`);
  return overallResult === 'Allowed';
}

/** The calls that the roles of their callers do not allow. */
export async function deniedCalls(ofType, calls) {
  const denied = [];
  for (const call of calls) {
    const { Role } = ofType('Lambda::Function').find(({ name }) => name === call.caller);
    if (!(await allows(Role, grantsOf(ofType, Role), call))) denied.push(call);
  }
  return denied;
}

/** Takes each grant from a function's role in turn, and lists those without which all its calls are still allowed. */
export async function unneededGrants(ofType, { name, Role }, calls) {
  const grants = grantsOf(ofType, Role);
  const unneeded = [];
  for (const grant of grants) {
    const others = grants.filter((other) => other !== grant && other.Action === grant.Action);
    const prefix = grant.Resource.replace(/\*$/, '');
    const call = calls.find(
      ({ caller, action, resource }) =>
        caller === name &&
        action === grant.Action &&
        (prefix === grant.Resource ? resource === prefix : resource.startsWith(prefix)),
    );
    if (!call || (await allows(Role, others, call))) unneeded.push(grant);
  }
  return unneeded;
}
