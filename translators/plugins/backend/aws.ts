// What Lambda and the AI providers on AWS have in common.
import { Kinds } from "../../../schemas/kinds.js";
import { type AwsKeys, Code, checkHeaderValue, type ResolveContext, SecretValue } from "../../sdk/index.js";

const COMMERCIAL = { partition: "aws", domain: "amazonaws.com" };
const OTHER_PARTITIONS = [
  { prefix: "cn-", partition: "aws-cn", domain: "amazonaws.com.cn" },
  { prefix: "us-gov-", partition: "aws-us-gov", domain: "amazonaws.com" },
  { prefix: "eusc-", partition: "aws-eusc", domain: "amazonaws.eu" },
];

/** A region's partition as ARNs name it, and the domain of its services. */
export function partitionOf(region: string): { partition: string; domain: string } {
  return OTHER_PARTITIONS.find(({ prefix }) => region.startsWith(prefix)) ?? COMMERCIAL;
}

/** Reads the access key in the Secret whose name is at `field`. */
export function resolveAwsKeys(name: string | undefined, field: string, context: ResolveContext): AwsKeys | undefined {
  if (!name) return context.error(Code.MissingField, field, "name the Secret that holds accessKey and secretKey");

  const read = (key: string, optional = false) => {
    // A key that was written with `echo` ends in a line break, which would spoil every signature.
    const text = context.secret({ name, key, field, optional })?.reveal().trim();
    if (text === "" && !optional)
      context.error(Code.InvalidSecret, field, `the Secret's "${key}" is blank; fill it in`);
    if (!text) return undefined;
    checkHeaderValue(text, field, context, `the Secret's "${key}"`);
    return new SecretValue(text);
  };
  const accessKey = read("accessKey");
  // An absent Secret is one mistake, not one for each key.
  if (!accessKey && !context.get(Kinds.Secret, name)) return undefined;
  const [secretKey, sessionToken] = [read("secretKey"), read("sessionToken", true)];
  return accessKey && secretKey && { accessKey, secretKey, sessionToken };
}
