# Jaeger alone, for a first look: http://localhost:16686
name: otelhooks-jaeger

services:
  jaeger:
    image: jaegertracing/jaeger:2.20.0
    command: [--config, /etc/jaeger/jaeger.yaml]
    restart: unless-stopped
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
      - 127.0.0.1:16686:16686
    volumes:
      - ./jaeger.yaml:/etc/jaeger/jaeger.yaml:ro
      # The one folder that the image's user can write.
      - traces:/tmp

volumes:
  traces:
