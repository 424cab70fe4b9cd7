export default defineNuxtConfig({ telemetry: false, sourcemap: false, compatibilityDate: "2025-01-01" });
