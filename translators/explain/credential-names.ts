// No output shows the value of a header or a query parameter whose name suggests a credential, whether a request
// carries it or a route matches it.

export function isCredential(name: string): boolean {
  return /auth|key|token|secret|passw|cookie|credential|signature|session|jwt/i.test(name);
}

export function withoutCredentials(query: string): string {
  const redacted = (parameter: string) => {
    const [name = "", value] = parameter.split("=", 2);
    return value && isCredential(name) ? `${name}=[redacted]` : parameter;
  };
  return query.split("&").map(redacted).join("&");
}
