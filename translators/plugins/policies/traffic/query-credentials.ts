// When Envoy's own filters remove a credential from the query, they decode the other parameters and do not encode them
// again: the backend gets `a=x%26y` as `a=x&y`, and `a=x%20y` as a broken request line. So a script first moves the
// credential into a header, where the guard reads and removes it.
import type { HttpFilter } from "../../../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import type { Envoy } from "./field.js";

const HEADER_PREFIX = "x-envoy-backends-query-";

/** The header to which `moveToHeaders` takes a query parameter. */
export function headerForParameter(name: string): string {
  return HEADER_PREFIX + Buffer.from(name).toString("hex");
}

/** The reverse of `headerForParameter`. Any other header gives `undefined`. */
export function parameterBehind(header: string): string | undefined {
  return header.startsWith(HEADER_PREFIX)
    ? Buffer.from(header.slice(HEADER_PREFIX.length), "hex").toString()
    : undefined;
}

/** The filter that removes these parameters, and puts the first value of each in its header. With none, there is none. */
export function moveToHeaders(parameters: readonly string[], envoy: Envoy): HttpFilter[] {
  if (parameters.length === 0) return [];
  const escaped = (name: string) => [...Buffer.from(name)].map((byte) => `\\${byte}`).join("");
  const entries = [...new Set(parameters)].map((name) => `["${escaped(name)}"] = "${headerForParameter(name)}"`);
  const script = `local HEADERS = { ${entries.join(", ")} }
local function decoded(text)
  return (text:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end))
end
function envoy_on_request(handle)
  local headers = handle:headers()
  for _, header in pairs(HEADERS) do headers:remove(header) end
  local path, query = (headers:get(":path") or ""):match("^([^?]*)%?(.*)$")
  if not path then return end
  local kept = {}
  for part in (query .. "&"):gmatch("([^&]*)&") do
    local name, value = part:match("^([^=]*)=?(.*)$")
    local header = HEADERS[decoded(name)]
    if not header then
      kept[#kept + 1] = part
    elseif not headers:get(header) then
      -- No header can hold a control character, and no credential does.
      headers:add(header, (decoded(value):gsub("%c", "?")))
    end
  end
  headers:replace(":path", #kept > 0 and path .. "?" .. table.concat(kept, "&") or path)
end`;
  const defaultSourceCode = { specifier: { case: "inlineString", value: script } } as const;
  return [envoy.httpFilter("query-credentials", envoy.lua.LuaSchema, { defaultSourceCode, clearRouteCache: false })];
}
