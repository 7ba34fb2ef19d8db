FROM node:22-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build
# Warehouse drivers that do not come with Vigil, such as "snowflake-sdk@3".
ARG DRIVERS=""
RUN if [ -n "$DRIVERS" ]; then npm install --ignore-scripts --no-audit --no-fund --save-prod $DRIVERS; fi
RUN npm prune --omit=dev --ignore-scripts --no-audit --no-fund && chmod +x dist/src/cli/main.js

FROM node:22-bookworm-slim
WORKDIR /app
COPY --from=build /app/package.json /app/LICENSE ./
COPY --from=build /app/node_modules ./node_modules
COPY --from=build /app/dist ./dist
COPY --from=build /app/skills ./skills
RUN ln -s /app/dist/src/cli/main.js /usr/local/bin/vigil && install -d -o node -g node /data
# Bound beyond loopback, Vigil refuses to start without VIGIL_HTTP_TOKEN.
# The embedding model is kept in /tmp, the only folder that a hardened container may write to.
ENV NODE_ENV=production VIGIL_HTTP_HOST=0.0.0.0 VIGIL_DATA_DIR=/data VIGIL_EMBEDDINGS_CACHE_DIR=/tmp/vigil-models
# The image's "node" user, by number, so that Kubernetes can tell that it is not root.
USER 1000:1000
EXPOSE 8420
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
  CMD ["node", "-e", "fetch('http://127.0.0.1:' + (process.env.VIGIL_HTTP_PORT || 8420) + '/readyz').then(({ ok }) => process.exit(ok ? 0 : 1), () => process.exit(1))"]
ENTRYPOINT ["vigil"]
CMD ["run"]
