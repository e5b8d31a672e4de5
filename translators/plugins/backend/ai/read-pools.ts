// `spec.ai` has two shapes: that of kgateway 2.0 and the default CRD, and that of 2.1. This file reads both as the first.
import type { AnyAiSpec, MemberSpec } from "./providers/provider.js";

type AnyMemberSpec = NonNullable<AnyAiSpec["llm"]>;

/** What a shape calls the parts of a member, for messages. */
export interface MemberFields {
  /** The way from the member to its provider's block, and to its `host` and `port`. Each is empty or starts with a dot. */
  provider: string;
  address: string;
  host: string;
  path: string;
  fullPath: string;
  authHeader: string;
}

/** One member, and where and how its author wrote it. */
export interface WrittenMember {
  spec: MemberSpec;
  field: string;
  names: MemberFields;
}

const NESTED: MemberFields = {
  provider: ".provider",
  address: ".hostOverride",
  host: "hostOverride",
  path: "pathOverride",
  fullPath: "fullPath",
  authHeader: "authHeaderOverride",
};
const FLAT: MemberFields = {
  provider: "",
  address: "",
  host: "host",
  path: "path",
  fullPath: "full",
  authHeader: "authHeader",
};

/** The members by priority, highest first. A single `llm` is one pool of one. */
export function readPools({
  llm,
  multipool,
  priorityGroups,
}: AnyAiSpec): { field: string; members: WrittenMember[] }[] | undefined {
  if (llm) return [{ field: "spec.ai.llm", members: [readMember(llm, "spec.ai.llm")] }];
  const readPool = (field: string, members: AnyMemberSpec[] = []) => ({
    field,
    members: members.map((member, index) => readMember(member, `${field}[${index}]`)),
  });
  return (
    multipool?.priorities.map(({ pool }, index) => readPool(`spec.ai.multipool.priorities[${index}].pool`, pool)) ??
    priorityGroups?.map(({ providers }, index) => readPool(`spec.ai.priorityGroups[${index}].providers`, providers))
  );
}

function readMember(member: AnyMemberSpec, field: string): WrittenMember {
  const { provider, host, port, path, authHeader } = member;
  if (provider) return { spec: { ...member, provider }, field, names: NESTED };
  const spec = {
    provider: member,
    hostOverride: host !== undefined && port !== undefined ? { host, port } : undefined,
    pathOverride: path?.full === undefined ? undefined : { fullPath: path.full },
    authHeaderOverride: authHeader,
  };
  return { spec, field, names: FLAT };
}
