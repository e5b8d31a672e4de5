/** Whether a text holds a variable that Flux replaces. Each object may get another value for the same variable. */
export function hasVariable(text: string | undefined): boolean {
  return text?.includes("${") ?? false;
}
