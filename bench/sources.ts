/** The 50-line extension. `n` makes each one new source. */
export const extension = (n) => `interface Line {
  /** The product's code. */
  sku: string;
  /** @minimum 0 */
  price: number;
  /** @integer @minimum 1 */
  quantity: number;
}

interface Order {
  lines: Line[];
  currency?: "EUR" | "USD" | "GBP";
  coupon?: { kind: "percent"; off: number } | { kind: "fixed"; amount: number };
}

const TAX: Record<string, number> = { EUR: 0.2, USD: 0.07, GBP: 0.2 };
const round = (amount: number) => Math.round(amount * 100) / 100;

function discount(subtotal: number, coupon: Order["coupon"]): number {
  if (!coupon) return 0;
  return coupon.kind === "percent" ? (subtotal * coupon.off) / 100 : Math.min(coupon.amount, subtotal);
}

/** Total an order, with its discount and tax. */
export function total(order: Order) {
  const { lines, currency = "EUR", coupon } = order;
  const subtotal = lines.reduce((sum, line) => sum + line.price * line.quantity, 0);
  const net = subtotal - discount(subtotal, coupon);
  return { revision: ${n}, currency, net: round(net), tax: round(net * TAX[currency]) };
}

/** Merge the lines that have the same code. */
export function merge(input: { lines: Line[] }): Line[] {
  const bySku = new Map<string, Line>();
  for (const line of input.lines) {
    const known = bySku.get(line.sku);
    bySku.set(line.sku, { ...line, quantity: line.quantity + (known?.quantity ?? 0) });
  }
  return [...bySku.values()].sort((a, b) => a.sku.localeCompare(b.sku));
}

/** Write an order as text. */
export async function receipt(input: { order: Order; width?: number }): Promise<string> {
  const width = input.width ?? 32;
  const rows = merge(input.order).map(
    ({ sku, price, quantity }) => \`\${quantity} x \${sku}\`.padEnd(width) + (price * quantity).toFixed(2),
  );
  return [...rows, \`Total \${total(input.order).net}\`].join("\\n");
}
`;

export const ORDER = { lines: [{ sku: "a", price: 2.5, quantity: 4 }] };

/** Compute-heavy code, as JavaScript that is also strict TypeScript. Each takes some tens of milliseconds. */
export const KERNELS = `
export function sieve() { const flags = new Uint8Array(8e6); let count = 0;
  for (let i = 2; i < flags.length; i++) if (!flags[i]) { count++; for (let j = i * 2; j < flags.length; j += i) flags[j] = 1; } return count; }
export function matrix() { const n = 260, a = new Float64Array(n * n).fill(1.5), c = new Float64Array(n * n);
  for (let i = 0; i < n; i++) for (let j = 0; j < n; j++) { let s = 0; for (let k = 0; k < n; k++) s += a[i * n + k] * a[k * n + j]; c[i * n + j] = s; } return c[0]; }
export function hash() { let h = 0; for (let i = 0; i < 4e7; i++) h = (Math.imul(h, 31) + i) | 0; return h; }
function fib(n = 0) { let sum = n; if (n > 1) sum = fib(n - 1) + fib(n - 2); return sum; }
export function recursion() { return fib(33); }
export function collections() { const rows = Array.from({ length: 1e5 }, (_, i) => ({ key: "k" + ((i * 7919) % 5003), value: i }));
  const totals = new Map(); for (const { key, value } of rows) totals.set(key, (totals.get(key) ?? 0) + value);
  return rows.filter((row) => row.value % 3).sort((a, b) => Math.sign(totals.get(a.key) - totals.get(b.key))).length; }`;
