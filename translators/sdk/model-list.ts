/** The body of a list of models. It has the fields of OpenAI's list and of Anthropic's, so that both SDKs read it. */
export function modelList(names: readonly string[]): object {
  const data = names.map((id) => ({
    id,
    object: "model",
    created: 0,
    owned_by: "gateway",
    type: "model",
    display_name: id,
    created_at: "1970-01-01T00:00:00Z",
  }));
  return { object: "list", data, has_more: false, first_id: names[0] ?? null, last_id: names.at(-1) ?? null };
}
