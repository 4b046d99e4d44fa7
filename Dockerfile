# The image holds Postern, the libraries that it loads and the CA bundle: no shell and no package manager.
# BASE, any Debian or Ubuntu image, builds it and supplies those libraries.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
COPY tools/packages/build /tmp/packages
RUN apt-get update \
    && awk '/^[a-z]/ { print $1 }' /tmp/packages \
    | DEBIAN_FRONTEND=noninteractive xargs apt-get install --yes --no-install-recommends ca-certificates
WORKDIR /source
COPY . .
RUN cmake -S . -B build -G Ninja -DCMAKE_BUILD_TYPE=Release \
    && cmake --build build --target postern \
    && bash docker/assemble-root.sh build/postern /image \
    && mkdir /store

FROM scratch
LABEL org.opencontainers.image.title="Postern" \
      org.opencontainers.image.description="HTTP sidecar that delivers calls to APIs under a policy"
COPY --from=build /image /
# A new named volume takes its owner from the folder that it covers.
COPY --from=build --chown=65532:65532 /store /var/lib/postern
ENV PATH=/usr/bin
# By number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
EXPOSE 7070 7071
HEALTHCHECK --interval=10s --timeout=3s --start-period=15s CMD ["postern", "health"]
ENTRYPOINT ["postern"]
CMD ["serve", "--config", "/etc/postern/postern.json"]
