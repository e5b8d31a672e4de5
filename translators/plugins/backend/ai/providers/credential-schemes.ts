import type { CloudCredential, CredentialHeader, ProviderApi, TokenSettings } from "../../../../sdk/index.js";

/** The token goes in one header, after a prefix. */
export interface HeaderScheme extends CredentialHeader {
  /** An entry that another header, a list of features, must have for the token to be accepted. */
  feature?: { header: string; entry: string };
}

/** A kind of token that a provider takes in another way than its usual one. */
export interface TokenKind {
  pattern: RegExp;
  credential: HeaderScheme;
}

/** How a provider takes an identity of its cloud in place of a fixed token. */
export type CloudScheme = SignatureScheme | OAuthScheme;

/** Each request is signed with AWS's Signature Version 4. */
export interface SignatureScheme {
  name: "AWS";
  service: string;
  region: string;
  /** What the request headers start with that AWS would obey, or wants signed. Only the processor may set them. */
  headerPrefixes: string[];
}

/** The identity is exchanged for a bearer token that expires. */
export interface OAuthScheme {
  name: "Google" | "Azure";
  scopes: string[];
  /** The hosts of this provider that the cloud itself runs, so that no customer sees the tokens sent there. */
  ownHosts: RegExp;
}

export const BEARER = inHeader("authorization", "Bearer ");

/** Such as a Microsoft Entra token, or one that a Google service account has signed. */
export const JWT: TokenKind = { pattern: /^eyJ[\w-]*\.[\w-]+\.[\w-]*$/, credential: BEARER };

/** `scopes` are those that the API needs beside Google Cloud's general one. */
export function googleCloud(...scopes: string[]): OAuthScheme {
  return {
    name: "Google",
    scopes: ["cloud-platform", ...scopes].map((scope) => `https://www.googleapis.com/auth/${scope}`),
    ownHosts: /^(?:generativelanguage|(?:[a-z\d-]+-)?aiplatform|aiplatform\.[a-z\d-]+\.rep)\.googleapis\.com$/,
  };
}

export function azureCloud({ endpoint = "" }: ProviderApi): OAuthScheme {
  const [, sovereign] = /\.azure\.(us|cn)$/.exec(endpoint) ?? [];
  return {
    name: "Azure",
    scopes: [`https://cognitiveservices.azure.${sovereign ?? "com"}/.default`],
    // API Management's azure-api.net is not among them, as its customers can read a request's headers.
    ownHosts: /^[a-z\d-]+\.(?:openai|cognitiveservices|services\.ai)\.azure\.(?:com|us|cn)$/,
  };
}

export function cloudCredentialOf(token: TokenSettings | undefined): CloudCredential | undefined {
  return token?.source === "gateway" ? token.cloud : undefined;
}

export function inHeader(name: string, prefix = ""): HeaderScheme {
  return { name, prefix };
}

/** The token alone, from a header's value or a Secret that may hold `Bearer TOKEN` and a final line break. */
export function bareToken(text: string): string {
  return text.trim().replace(/^bearer(?:[ \t]+|$)/i, "");
}
