# One image for `serve` and `picker`. Envoy runs beside it, from its own official image.
FROM node:24-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY schemas schemas
COPY translators translators
COPY lib lib
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:24-slim
WORKDIR /app
ENV NODE_ENV=production
COPY LICENSE NOTICE package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
# A number, since the kubelet cannot check `runAsNonRoot` against a name.
USER 1000:1000
# With a smaller floor, V8 answers the buffers of every few large bodies with a full garbage collection.
ENTRYPOINT ["node", "--initial-old-space-size=128", "/app/dist/cli/main.js"]
