import type { ResolvedOptions } from "../../sdk/options.js";
import { servicesOf } from "../address/settings.js";

/** What we support of Gateway API, by the names of its conformance suite. The suite runs the tests of each. */
const FEATURES: Record<string, (options: ResolvedOptions) => boolean> = {
  BackendTLSPolicy: always,
  BackendTLSPolicySANValidation: always,
  Gateway: always,
  GatewayAddressEmpty: hasOwnServices,
  GatewayBackendClientCertificate: always,
  GatewayFrontendClientCertificateValidation: always,
  GatewayFrontendClientCertificateValidationInsecureFallback: always,
  GatewayHTTPListenerIsolation: always,
  GatewayHTTPSListenerDetectMisdirectedRequests: always,
  GatewayPort8080: always,
  GatewayStaticAddresses: (options) => hasOwnServices(options) && Boolean(servicesOf(options)?.addressCidrs.length),
  HTTPRoute: always,
  HTTPRoute303RedirectStatusCode: always,
  HTTPRoute307RedirectStatusCode: always,
  HTTPRoute308RedirectStatusCode: always,
  HTTPRouteBackendProtocolH2C: always,
  HTTPRouteBackendProtocolWebSocket: always,
  HTTPRouteBackendRequestHeaderModification: always,
  HTTPRouteBackendTimeout: always,
  HTTPRouteCORS: always,
  HTTPRouteDestinationPortMatching: always,
  HTTPRouteHostRewrite: always,
  HTTPRouteMethodMatching: always,
  HTTPRouteNamedRouteRule: always,
  HTTPRouteParentRefPort: always,
  HTTPRoutePathRedirect: always,
  HTTPRoutePathRewrite: always,
  HTTPRoutePortRedirect: always,
  HTTPRouteQueryParamMatching: always,
  HTTPRouteRequestMirror: always,
  HTTPRouteRequestMultipleMirrors: always,
  HTTPRouteRequestPercentageMirror: always,
  HTTPRouteRequestTimeout: always,
  HTTPRouteResponseHeaderModification: always,
  HTTPRouteRetry: always,
  HTTPRouteRetryBackendTimeout: always,
  HTTPRouteRetryConnectionError: always,
  HTTPRouteSchemeRedirect: always,
  ReferenceGrant: always,
};

/** A GatewayClass's `status.supportedFeatures`, which Gateway API wants in order of name. */
export function supportedFeatures(options: ResolvedOptions): { name: string }[] {
  const names = Object.entries(FEATURES).flatMap(([name, isSupported]) => (isSupported(options) ? name : []));
  return names.sort().map((name) => ({ name }));
}

function always(): boolean {
  return true;
}

/** Controllers that each serve some of a class's Gateways all write its status, so they claim only what all can do. */
function hasOwnServices({ servicePerGateway, gateways }: ResolvedOptions): boolean {
  return servicePerGateway !== undefined && gateways.length === 0;
}
