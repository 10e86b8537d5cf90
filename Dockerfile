# This file has not been built by the project's tests. See docs/install.md.
FROM node:22 AS explorer
WORKDIR /src/web
COPY web/package.json web/package-lock.json ./
RUN npm ci --no-audit --no-fund
COPY docs ../docs
COPY web .
RUN npm run -s build

FROM golang:1.26 AS server
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
COPY --from=explorer /src/web/static/built web/static/built
ARG VERSION=development
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -X github.com/varve-db/varve/internal/cli.version=$VERSION" -o /image/usr/bin/varve ./cmd/varve \
 && mkdir /empty

FROM scratch
COPY --from=server /image /
COPY --from=server /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=server --chown=7440:7440 /empty /data
COPY --from=server --chown=7440:7440 /empty /tmp
USER 7440:7440
ENV VARVE_DATA=/data VARVE_LISTEN=:7440 VARVE_PG_LISTEN=:7432
VOLUME /data
EXPOSE 7440 7432
ENTRYPOINT ["/usr/bin/varve"]
CMD ["serve"]
