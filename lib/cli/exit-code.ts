export const ExitCode = {
  Fine: 0,
  BadInput: 1,
  BadUsage: 2,
  OurFailure: 3,
} as const;
