/** What the processor knows of one member of an AI Backend. */
export interface ProviderSettings {
  id: string;
}
