// Values as a console shows them. Node's `inspect` is not in a sandbox.

const MAX_DEPTH = 6;
const MAX_ITEMS = 100;

function list<T>(items: Iterable<T>, size: number, show: (item: T) => string): string {
  const shown = Iterator.from(items).take(MAX_ITEMS).map(show).toArray();
  return [...shown, ...(size > MAX_ITEMS ? [`... ${size - MAX_ITEMS} more`] : [])].join(", ");
}

function inspect(value: unknown, parents: object[], budget: { values: number }): string {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return `[Function ${value.name || "(anonymous)"}]`;
  if (typeof value !== "object" || value === null) return String(value);
  if (parents.includes(value)) return "[Circular]";
  if (value instanceof Error) return `${value.name}: ${value.message}`;
  if (value instanceof Date) return value.toJSON() ?? "Invalid Date";
  if (value instanceof RegExp || value instanceof URL) return String(value);
  if (parents.length >= MAX_DEPTH || --budget.values < 0) return Array.isArray(value) ? "[...]" : "{...}";
  const show = (item: unknown): string => inspect(item, [...parents, value], budget);
  if (Array.isArray(value)) return `[${list(value, value.length, show)}]`;
  if (value instanceof Uint8Array) return `Uint8Array(${value.length}) [${list(value, value.length, show)}]`;
  if (value instanceof Set) return `Set {${list(value, value.size, show)}}`;
  if (value instanceof Map) return `Map {${list(value, value.size, ([key, item]) => `${show(key)} => ${show(item)}`)}}`;
  const entries = Object.entries(value);
  const kind = (value.constructor as { name?: string } | undefined)?.name ?? "Object";
  const members = list(entries, entries.length, ([key, item]) => `${JSON.stringify(key)}:${show(item)}`);
  return `${kind === "Object" ? "" : `${kind} `}{${members}}`;
}

export function render(value: unknown): string {
  return typeof value === "string" ? value : inspect(value, [], { values: 2000 });
}

/** The arguments of one `console.log`, with its `%s` and `%d`. */
export function renderLine(values: unknown[]): string {
  const [first, ...rest] = values;
  if (typeof first !== "string" || rest.length === 0) return values.map(render).join(" ");
  const head = first.replace(/%[sdifoOj%]/g, (mark) =>
    mark === "%%" ? "%" : rest.length > 0 ? render(rest.shift()) : mark,
  );
  return [head, ...rest.map(render)].join(" ");
}
