import { ConnectError, type ConnectRouter, type HandlerContext } from "@connectrpc/connect";
import {
  ExternalProcessor,
  type ProcessingRequest,
  type ProcessingResponse,
} from "../../../schemas/generated/proto/envoy/service/ext_proc/v3/external_processor_pb.js";
import type { Streams } from "./streams.js";

type Routes = (router: ConnectRouter) => void;

/** Less than this is not worth ending a stream for. */
const MIN_PINNED_BYTES = 16 * 1024;

const STREAMS_BY_ROUTES = new WeakMap<Routes, Streams>();

/** Makes the function that adds ExternalProcessor to a Connect router. */
export function routesFor(streams: Streams): Routes {
  const routes: Routes = (router) => {
    router.service(ExternalProcessor, { process: (requests, context) => serve(streams, requests, context) });
  };
  STREAMS_BY_ROUTES.set(routes, streams);
  return routes;
}

/** The streams that a result of `routesFor` serves. A host's own routes have none, as only Connect can run those. */
export function streamsBehind(routes: Routes): Streams | undefined {
  return STREAMS_BY_ROUTES.get(routes);
}

async function* serve(
  streams: Streams,
  requests: AsyncIterable<ProcessingRequest>,
  { requestHeader, signal }: HandlerContext,
): AsyncIterable<ProcessingResponse> {
  if (signal.aborted) throw ConnectError.from(signal.reason);
  const messages = requests[Symbol.asyncIterator]();
  const receive = () => messages.next().then(({ value }) => value);
  const conversation = streams.open({ metadata: requestHeader, receive, pinnedBy });
  // Connect never resumes this generator if the stream is reset while a large response waits to be written.
  signal.addEventListener("abort", () => conversation.close(ConnectError.from(signal.reason)));
  try {
    for (let responses = await conversation.next(); responses; responses = await conversation.next()) {
      // Emptied as it goes, since a suspended generator keeps its variables.
      for (let response = responses.shift(); response; response = responses.shift()) yield response;
    }
  } finally {
    conversation.close();
  }
}

/**
 * Connect keeps a stream's last message in each direction alive until the next. A body that goes back is pinned three
 * times: as the message, its encoding and its frame.
 */
function pinnedBy({ request }: ProcessingRequest, last: ProcessingResponse | undefined): number {
  if (request.case !== "requestBody") return 0;
  const isReplaced = last?.response.case === "requestBody" && last.response.value.response?.bodyMutation;
  const bytes = request.value.body.length * (isReplaced ? 4 : 1);
  return bytes < MIN_PINNED_BYTES ? 0 : bytes;
}
