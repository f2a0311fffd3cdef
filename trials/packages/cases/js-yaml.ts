import { dump, load } from "js-yaml";

export async function run() {
  const config = load("name: shop\nports: &ports [80, 443]\nproxy:\n  ports: *ports\nnote: |\n  two\n  lines\n");
  return { config, yaml: dump({ steps: [{ run: "test", retries: 2 }], version: "1.0" }) };
}
