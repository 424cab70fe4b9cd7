# Put DOMAIN, PAGEBANDIT_ADMIN_TOKEN, POSTGRES_PASSWORD and GRAFANA_PASSWORD in deploy/.env, then:
#   docker compose -f deploy/compose.yaml up -d
# Behind a CDN, also set CDN_NETWORKS to its published networks, with spaces between them.
# Past five million visits, also set POSTGRES_BUFFERS, to 100MB for each million.
name: pagebandit

x-pagebandit: &settings
  PAGEBANDIT_DATABASE_URL: postgresql://pagebandit@postgres/pagebandit
  PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
  PAGEBANDIT_METRICS_PORT: 0.0.0.0:9100

services:
  postgres:
    image: postgres:17
    command: [postgres, -c, "shared_buffers=${POSTGRES_BUFFERS:-256MB}", -c, max_wal_size=8GB,
              -c, log_min_error_statement=panic, -c, log_error_verbosity=terse]
    environment:
      POSTGRES_USER: pagebandit
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, pagebandit]
      interval: 2s
      retries: 30
    volumes: [postgres:/var/lib/postgresql/data]
    restart: unless-stopped

  service:
    build: {context: .., dockerfile: deploy/Dockerfile, target: service}
    environment:
      <<: *settings
      PAGEBANDIT_ADMIN_TOKEN: ${PAGEBANDIT_ADMIN_TOKEN:?set PAGEBANDIT_ADMIN_TOKEN}
      PAGEBANDIT_PUBLIC_URL: https://${DOMAIN:?set DOMAIN}
      PAGEBANDIT_TRUSTED_PROXY: 172.29.71.2 ${CDN_NETWORKS:-}
      PAGEBANDIT_WORKERS: "2"
    depends_on:
      postgres: {condition: service_healthy}
    volumes: [spool:/data]
    stop_grace_period: 15s
    restart: unless-stopped

  trainer:
    build: {context: .., dockerfile: deploy/Dockerfile, target: trainer}
    environment: *settings
    depends_on:
      postgres: {condition: service_healthy}
    restart: unless-stopped

  caddy:
    image: caddy:2
    environment:
      DOMAIN: ${DOMAIN:?set DOMAIN}
      CDN_NETWORKS: ${CDN_NETWORKS:-}
    networks:
      default: {ipv4_address: 172.29.71.2}
    ports: ["80:80", "443:443"]
    volumes: [./Caddyfile:/etc/caddy/Caddyfile:ro, caddy:/data]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: [./prometheus:/etc/prometheus:ro, prometheus:/prometheus]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set GRAFANA_PASSWORD}
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/pagebandit.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/pagebandit.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/pagebandit.json:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

networks:
  default:
    ipam:
      config: [{subnet: 172.29.71.0/24, ip_range: 172.29.71.128/25}]

volumes: {postgres: {}, spool: {}, caddy: {}, prometheus: {}, grafana: {}}
