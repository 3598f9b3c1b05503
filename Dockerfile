FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN scripts/image-root.sh /image --release

FROM scratch
COPY --from=build /image/ /
USER 65532:65532
ENV SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
ENTRYPOINT ["/deop"]
CMD ["run"]
