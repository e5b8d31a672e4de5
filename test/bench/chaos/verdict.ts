// Decides whether what happened to a request is what the docs promise.

import { CLIENT_MODEL } from "./requests.js";
import { REST_SECONDS } from "./stand-in.js";

const MIB = 2 ** 20;
const LAMBDA_MAX_BYTES = 6 * MIB;
const BROTLI_WINDOW_BYTES = 16 * MIB;
const ATTEMPTS_PER_PRIORITY = 3;
const FAILURES_TO_EJECT = 5;
/** Envoy gives an ext_proc stream a second to end before it resets it, and streams can overtake each other. */
const LAG_MS = 1500;

const overlap = (one, other) => one.start <= other.end && other.start <= one.end;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** Either `{ outcome }`, which names a documented end, or `{ problem }`. */
export function judge(request, run) {
  const problem = misdelivery(request, run);
  if (problem) return { problem };
  const { ending, status, isWhole, isOwn } = request;
  if (ending === "hung") return { problem: "it got no end" };
  if (status === 200 && !isOwn) return { problem: "the reply is not this request's" };
  if (ending === "left") return { outcome: "the client left" };
  if (status === 200 && ending === "complete") {
    if (!isWhole) return { problem: "a part of the reply passed for all of it" };
    return request.visits.some(({ isRead }) => isRead) ? { outcome: "whole reply" } : { problem: "no server read it" };
  }
  const outcome = excuse(request, run);
  return outcome ? { outcome } : { problem: "nothing that was in force excuses this failure" };
}

/** What is wrong with the request as the servers got it. */
function misdelivery(request, run) {
  const { visits, target } = request;
  // A member whose model has changed between two attempts is another member.
  const isRepeat = (one, other) => one.server === other.server && !(one.server.model && wasRewritten(request, run));
  if (visits.some((one, index) => visits.slice(0, index).some((other) => isRepeat(one, other)))) {
    return "a server was sent it twice";
  }
  if (target.type !== "ai" && visits.length > 1) return "it was sent again, though a server may have read it";
  for (const { server, model, authorization } of visits.filter(({ isRead }) => isRead)) {
    if (model === undefined) return `${server.name} got a damaged body`;
    if (model.replace(/-r\d+$/, "") !== (server.model ?? CLIENT_MODEL)) return `${server.name} got the model ${model}`;
    if (server.token && !authorization?.startsWith(`Bearer ${server.token}-r`)) return `${server.name} got a wrong key`;
  }
}

/** Whether a revision of the request's target, other than the one that routed it, can have reached Envoy in its time. */
function wasRewritten({ target, visits, end }, { rewrites }) {
  return rewrites.some(({ at, ...each }) => each.target === target && each.revision > visits[0].revision && at < end);
}

function excuse(request, run) {
  const { target, logged, status, isUploaded } = request;
  if (!logged) return undefined;
  if (logged.status === 200) return wasCut(request) && "the server cut its reply";
  // Envoy ends a request that it has answered before the body is in, and its client may read only a part of the answer.
  const isEarly = !isUploaded || logged.bytesIn < request.sentBytes;
  if (status === undefined ? !isEarly : status !== logged.status) return undefined;
  const refusal = refusalOf(request, run);
  if (refusal) return refusal;
  if (target.type === "ai" && target.servers.length > 1 && !isExhausted(request, run)) return undefined;
  return failureOf(request, run);
}

/** Whether the access log, and the client if it could read the answer, have this status and code. */
function answered({ logged, ending, code }, status, details, expectedCode?) {
  return logged.status === status && details.test(logged.details) && (ending !== "complete" || code === expectedCode);
}

/** The gateway's own refusals of a body. */
function refusalOf(request, run) {
  const { target, encoding, sentBytes, visits } = request;
  const prefix = target.type === "ai" ? "ai_" : "";
  const refused = (status, code) => answered(request, status, new RegExp(`^${prefix}${code}$`), code);
  if (refused(503, "too_many_uploads") && wasBudgetShort(request, run)) return "503, no room for the body";
  if (visits.length > 0) return undefined;
  if (target.type === "pool" && encoding && refused(415, "unsupported_content_encoding")) {
    return "415, compressed for a pool";
  }
  if (
    target.type === "lambda" &&
    sentBytes > LAMBDA_MAX_BYTES &&
    answered(request, 413, /payload_too_large|^lua_response$/)
  ) {
    return "413, too large for Lambda";
  }
}

/** The failure of the last server that Envoy tried. */
function failureOf(request, run) {
  const { target, logged, visits, servedBy, retryAfter, ending } = request;
  const server = lastServer(request);
  const fault = visits.find((visit) => visit.server === server)?.fault;
  if (["500", "429"].includes(fault) && answered(request, Number(fault), /^via_upstream$/, "from_server")) {
    const isPassedOn = servedBy === server.name && (fault === "500" || retryAfter === String(REST_SECONDS));
    return (ending !== "complete" || isPassedOn) && `${fault}, the server's own`;
  }
  // Where a filter still held the reply when the cut came, Envoy answers for itself.
  if ([502, 503].some((status) => answered(request, status, /^upstream_reset_/)) && wasCut(request)) {
    return "the server cut its reply";
  }
  if (answered(request, 503, /^upstream_reset_before_response_started/)) {
    if (fault === "reset") return "503, the server reset the connection";
    const shouldRetry = target.retries && /connection_failure/.test(logged.details);
    return !shouldRetry && wasDown(server, request) && "503, the server was down";
  }
  if (target.type !== "ai" || target.servers.length === 1) return undefined;
  if (answered(request, 504, /^upstream_per_try_timeout$/)) return timeoutsIn(request) > 0 && "504, attempt timeout";
  if (answered(request, 503, /^no_healthy_upstream$/)) {
    return server && mayBeEjected(server, request, run) && "503, no member left";
  }
  if (answered(request, 503, /^ai_no_member_left$/, "no_member_left")) return "503, no member left";
  const anyRests = target.servers.some((each) => wasResting(each, request, run));
  return answered(request, 429, /^ai_rate_limited$/, "rate_limited") && anyRests && "429, members rest";
}

function lastServer({ target, logged }) {
  return target.servers.find(({ host, port }) => logged.upstream === `${host}:${port}`);
}

function wasDown(server, request) {
  return server?.outages.some((outage) => overlap(outage, request));
}

function wasCut(request) {
  const server = lastServer(request);
  return request.visits.some((visit) => visit.server === server && (visit.fault === "cut" || wasDown(server, request)));
}

/** How many attempts can have timed out. */
function timeoutsIn({ target, start, end }) {
  return Math.floor((end - start) / (target.attemptTimeoutMs ?? Number.POSITIVE_INFINITY));
}

/** When the processor has caught up with `time`, however paused or busy it was: a later request has been through it. */
function heardBy(time, { requests }) {
  let earliest = Number.POSITIVE_INFINITY;
  for (const { target, start, visits } of requests.values()) {
    if (start >= time && visits.length > 0 && ["ai", "pool"].includes(target.type)) {
      earliest = Math.min(earliest, visits[0].at);
    }
  }
  return earliest;
}

function wasResting(server, request, run) {
  return visitsTo(server, run).some(({ fault, failedAt }) => {
    return (
      fault === "429" &&
      overlap({ start: failedAt, end: heardBy(failedAt, run) + LAG_MS + REST_SECONDS * 1000 }, request)
    );
  });
}

function visitsTo(server, { requests }) {
  server.visits ??= [...requests.values()].flatMap(({ visits }) => visits.filter((visit) => visit.server === server));
  return server.visits;
}

/** An ejection outlasts much of a run, so any earlier failures count. Rests do not. */
function mayBeEjected(server, request, { requests }) {
  const failures = [...requests.values()].filter((other) => {
    if (other.target !== request.target || other.start > request.end) return false;
    const met = other.visits.some((visit) => visit.server === server && ["500", "reset", "cut"].includes(visit.fault));
    return met || wasDown(server, other) || timeoutsIn(other) > 0;
  });
  return failures.length >= FAILURES_TO_EJECT;
}

/** Whether a multipool had no member left that could have answered. */
function isExhausted(request, run) {
  const { target, visits } = request;
  const failed = (server) =>
    wasDown(server, request) ||
    visits.some((visit) => visit.server === server && (visit.failedAt || visit.fault === "cut"));
  const attemptsAt = (priority) => target.servers.filter((each) => each.priority === priority && failed(each)).length;
  const sound = target.servers.filter((server) => {
    if (failed(server) || attemptsAt(server.priority) >= ATTEMPTS_PER_PRIORITY) return false;
    return !wasResting(server, request, run) && !mayBeEjected(server, request, run);
  });
  return sound.length <= timeoutsIn(request);
}

/** The most that a request can have counted against its budget. */
function shareOf({ start, heardEnd, statesLength, sentBytes, promptBytes, encoding }, run) {
  const decoded = encoding ? promptBytes + (encoding === "br" ? BROTLI_WINDOW_BYTES : 0) : 0;
  const isLate = !statesLength && heardEnd - start >= 900;
  return Math.min(Math.max(sentBytes + decoded + 100, isLate ? run.maxBodyBytes : 0), run.maxBufferedBytes / 2);
}

/** Whether, at some moment of the request, the bodies under way can have filled a part of the budget that binds it. */
function wasBudgetShort(request, run) {
  const { maxBufferedBytes: budget } = run;
  for (const other of run.requests.values()) other.heardEnd ??= heardBy(other.end, run);
  const own = shareOf(request, run);
  if (own <= budget / 4096) return false;
  const room = own > MIB ? (budget * 3) / 4 : budget;
  const rivals = [...run.requests.values()]
    .filter(({ target }) => target.type === request.target.type)
    .map((other) => ({ ...other, share: shareOf(other, run), end: other.heardEnd + LAG_MS }))
    .filter((other) => overlap(other, request));
  return rivals.some(({ start: time }) => {
    const open = rivals.filter(({ start, end }) => start <= time && time <= end);
    const bytesOf = (some) => sum(some.map(({ share }) => share));
    return bytesOf(open) > room || bytesOf(open.filter(({ target }) => target === request.target)) > (room * 2) / 3;
  });
}
