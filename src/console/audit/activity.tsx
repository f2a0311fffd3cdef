// Events and denials over time. A bar narrows the filter to its span.
import type { JSX } from "preact";
import type { Output } from "../../client/index.ts";
import { count } from "../parts/layout.tsx";

export const timeText = (at: string | number): string =>
  new Date(at).toLocaleString(undefined, {
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    second: "2-digit",
    hourCycle: "h23",
  });

export function Activity({
  total,
  spans,
  spanMs,
  onPick,
}: Output<"audit.activity"> & { onPick: (since: string, until: string) => void }): JSX.Element | null {
  if (total === 0) return null;
  const most = Math.max(...spans.map(({ events }) => events));
  const denied = spans.reduce((sum, { denials }) => sum + denials, 0);
  // One denial among thousands of events must still show.
  const heightOf = (events: number): number => events && Math.max(3, (events / most) * 100);
  const endOf = (at: string): number => Date.parse(at) + spanMs - 1;
  return (
    <figure class="card activity">
      <figcaption class="row">
        <span class="key">{count(total, "event")}</span>
        <span class="key denials">{denied.toLocaleString("en")} denied or refused</span>
        <span class="quiet">Tallest bar: {most.toLocaleString("en")}</span>
      </figcaption>
      <svg viewBox={`0 0 ${spans.length} 100`} preserveAspectRatio="none" role="img" aria-label="Events over time">
        {spans.map(({ at, events, denials }, n) => (
          <g onClick={() => events > 0 && onPick(at, new Date(endOf(at)).toISOString())}>
            <title>{`${timeText(at)}: ${events} events, ${denials} denied or refused`}</title>
            <rect class="span" x={n} width={1} height={100} />
            <rect class="events" x={n + 0.12} width={0.76} y={100 - heightOf(events)} height={heightOf(events)} />
            <rect class="denials" x={n + 0.12} width={0.76} y={100 - heightOf(denials)} height={heightOf(denials)} />
          </g>
        ))}
      </svg>
      <div class="row apart quiet">
        <span>{timeText(spans[0]!.at)}</span>
        <span>{timeText(endOf(spans.at(-1)!.at))}</span>
      </div>
    </figure>
  );
}
