import { LuaSchema } from "../../schemas/generated/proto/envoy/extensions/filters/http/lua/v3/lua_pb.js";
import type { HttpFilter } from "../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import { httpFilter } from "./typed.js";

/**
 * A filter that takes parameters out of the query, and leaves the others as they were sent. Envoy's own filters decode
 * the others and do not encode them again, so that `a=x%26y` becomes `a=x&y`, and `a=x%20y` breaks the request line.
 *
 * @param headerFor Names the header that gets a parameter's first value, in place of any that the client sent.
 */
export function removeParametersFilter(
  name: string,
  parameters: readonly string[],
  headerFor?: (parameter: string) => string,
): HttpFilter {
  const escaped = (byte: number) =>
    /[\w-]/.test(String.fromCharCode(byte)) ? String.fromCharCode(byte) : `\\${String(byte).padStart(3, "0")}`;
  const literal = (text: string) => `"${[...Buffer.from(text)].map(escaped).join("")}"`;
  const entries = [...new Set(parameters)].map((one) => `[${literal(one)}] = ${literal(headerFor?.(one) ?? "")}`);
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
    elseif header ~= "" and not headers:get(header) then
      -- No header can hold a control character, and no credential does.
      headers:add(header, (decoded(value):gsub("%c", "?")))
    end
  end
  headers:replace(":path", #kept > 0 and path .. "?" .. table.concat(kept, "&") or path)
end`;
  const defaultSourceCode = { specifier: { case: "inlineString", value: script } } as const;
  return httpFilter(name, LuaSchema, { defaultSourceCode, clearRouteCache: false });
}
