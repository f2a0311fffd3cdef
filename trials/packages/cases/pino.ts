import pino from "pino";

export function run() {
  const logger = pino().child({ order: 7 });
  logger.info("shipped");
  return { level: logger.level, bindings: logger.bindings() };
}
