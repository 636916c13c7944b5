# GO_IMAGE needs Go and CA roots. BASE_IMAGE needs nothing: the binary is static.
ARG GO_IMAGE=golang:1.26
ARG BASE_IMAGE=scratch

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.release=${VERSION}" -o /tidemark ./cmd/tidemark

FROM ${BASE_IMAGE}
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /tidemark /usr/local/bin/
LABEL org.opencontainers.image.source=https://github.com/tidemark/tidemark \
      org.opencontainers.image.licenses=Apache-2.0

# An embedded database would vanish with the container.
ENV TIDEMARK_REQUIRE_DATABASE=true TIDEMARK_LISTEN=:9470
USER 65532:65532
EXPOSE 9470
HEALTHCHECK --interval=10s --timeout=6s CMD ["tidemark", "health"]
ENTRYPOINT ["tidemark"]
CMD ["run"]
