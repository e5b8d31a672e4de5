import type { AnyBackend } from "../../../../schemas/kinds.js";
import {
  type AwsKeys,
  Code,
  isDnsName,
  isLoopback,
  isPort,
  type ObjectMeta,
  type ResolveContext,
  resolveHostName,
  type UpstreamHost,
  verifiedTls,
} from "../../../sdk/index.js";
import { partitionOf, resolveAwsKeys } from "../aws.js";

type AwsSpec = NonNullable<NonNullable<AnyBackend["spec"]>["aws"]>;

export interface LambdaModel {
  arn: string;
  endpoint: UpstreamHost;
  /** False if `endpointURL` chose the endpoint. */
  isAws: boolean;
  isAsync: boolean;
  /** Whether the function gets the body as it is, rather than Envoy's JSON envelope of the request. */
  passthrough: boolean;
  /** Absent for Envoy's default credential chain, and for a role. */
  credentials?: AwsKeys;
  /** The role that signs the calls. Envoy's default credential chain assumes it, through the STS of `region`. */
  role?: { arn: string; sessionName: string; region: string };
}

const SECRET_FIELD = "spec.aws.auth.secretRef.name";
const URL_FIELD = "spec.aws.lambda.endpointURL";
/** STS's limit. */
const MAX_SESSION_NAME = 64;

export function resolveLambda(aws: AwsSpec, metadata: ObjectMeta, context: ResolveContext): LambdaModel | undefined {
  const { region, lambda, auth } = aws;
  if (aws.ec2) {
    const message = "finding EC2 instances is not supported; list them, or their load balancer, in a Static Backend";
    return context.error(Code.Unsupported, "spec.aws.ec2", message);
  }
  if (auth?.type !== "Secret") checkOwnIdentity(aws, metadata.namespace, context);
  const credentials = auth?.type === "Secret" ? resolveAwsKeys(auth.secretRef?.name, SECRET_FIELD, context) : undefined;
  const role = auth?.type === "AssumeRole" ? resolveRole(aws, metadata, context) : undefined;
  const { partition, domain } = partitionOf(region);
  const host = `lambda.${region}.${domain}`;
  if (!isDnsName(host)) {
    context.error(Code.InvalidValue, "spec.aws.region", 'this is not a region; write one such as "us-east-1"');
  }
  if (!lambda) {
    const message = "an AWS Backend needs the function to call; add lambda, with its functionName";
    return context.error(Code.MissingField, "spec.aws.lambda", message);
  }
  const accountId = resolveAccount(aws, context);
  const { endpointURL, functionName, qualifier = "$LATEST" } = lambda;
  const endpoint = endpointURL ? resolveEndpoint(endpointURL, context) : { host, port: 443, tls: verifiedTls(host) };
  if (!endpoint) return undefined;
  if (!endpoint.tls && !isLoopback(endpoint.host)) {
    context.warn(Code.PlaintextCredential, URL_FIELD, "signed requests cross the network in plaintext; use https");
  }
  return {
    arn: `arn:${partition}:lambda:${region}:${accountId}:function:${functionName}:${qualifier}`,
    endpoint,
    isAws: !endpointURL,
    isAsync: lambda.invocationMode === "Async",
    passthrough: lambda.payloadTransformMode === "None",
    credentials,
    role,
  };
}

function resolveAccount({ accountId, lambda }: AwsSpec, context: ResolveContext): string | undefined {
  const chosen = lambda?.accountId ?? accountId;
  if (!chosen) return context.error(Code.MissingField, "spec.aws.lambda.accountId", "give the function's account");
  if (accountId && accountId !== chosen) {
    context.warn(Code.IgnoredField, "spec.aws.accountId", "has no effect, as lambda.accountId replaces it; remove it");
  }
  return chosen;
}

function resolveEndpoint(text: string, context: ResolveContext): UpstreamHost | undefined {
  const url = URL.parse(text);
  const isTls = url?.protocol === "https:";
  const port = Number(url?.port || (isTls ? 443 : 80));
  if (!url || !isPort(port) || url.username !== "" || url.password !== "") {
    const message = 'write a scheme, a host and optionally a port, as in "http://localstack:4566"';
    return context.error(Code.InvalidValue, URL_FIELD, message);
  }
  if (url.pathname !== "/" || url.search !== "" || url.hash !== "") {
    const message = "only the scheme, host and port are used, as Envoy writes the whole path itself; remove the rest";
    context.warn(Code.IgnoredField, URL_FIELD, message);
  }
  const host = resolveHostName(url.hostname, URL_FIELD, context);
  return host === undefined ? undefined : { host, port, tls: isTls ? verifiedTls(host) : undefined };
}

/** A role is no way around this, as it is the gateway's own identity that assumes it. */
function checkOwnIdentity({ auth }: AwsSpec, namespace: string, context: ResolveContext): void {
  const { untrustedBackends, awsIdentityNamespaces } = context.options;
  if (!untrustedBackends || awsIdentityNamespaces.includes(namespace)) return;
  const refusal = `the namespace "${namespace}" may not use the gateway's own AWS identity`;
  if (auth) {
    const message = `${refusal}, from which AssumeRole starts; use the type Secret, or ask the operator to allow it`;
    context.error(Code.InvalidValue, "spec.aws.auth.type", message);
  } else {
    const message = `${refusal}; add auth with a Secret, or ask the operator to allow it`;
    context.error(Code.MissingField, "spec.aws.auth", message);
  }
}

function resolveRole(
  { auth, region }: AwsSpec,
  { namespace, name }: ObjectMeta,
  context: ResolveContext,
): LambdaModel["role"] {
  const arn = auth?.assumeRole?.roleArn ?? "";
  // Envoy puts the ARN in a query without encoding it, so an `&` would add a parameter to the call of STS.
  if (/^[\w:/+=,.@-]+$/.test(arn))
    return { arn, sessionName: `${namespace}.${name}`.slice(0, MAX_SESSION_NAME), region };
  const message = "the role's path and name may hold only letters, digits and the characters _+=,.@-; correct the ARN";
  return context.error(Code.InvalidValue, "spec.aws.auth.assumeRole.roleArn", message);
}
