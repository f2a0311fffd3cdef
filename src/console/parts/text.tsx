// Whatever a guest wrote is shown through these: as text, with the characters that hide made visible.
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { codeOf, HIDDEN } from "../../client/hidden.ts";

const FIRST_CHARACTERS = 50_000;
const MOST_PAIRS = 200;
/** Joiners and spaces that ordinary writing has, as Persian, French and emoji do. None of them reorders text. */
const OF_PROSE = /[\u00A0\u2009\u202F\u3000]|\u200C|\u200D|\uFE0F/;

/** `isProse` is for a part of a paragraph, which runs in that paragraph's direction. */
export function Text({ children: text = "", isProse }: { children?: string; isProse?: boolean }): JSX.Element {
  const parts: ComponentChildren[] = [];
  let from = 0;
  for (const { 0: character, index } of text.matchAll(HIDDEN)) {
    if (isProse && OF_PROSE.test(character)) continue;
    parts.push(
      text.slice(from, index),
      <mark class="hidden" title="An invisible or direction-changing character">
        {codeOf(character)}
      </mark>,
    );
    from = index + character.length;
  }
  parts.push(text.slice(from));
  // Isolated, so that right-to-left text cannot move the words around it.
  return isProse ? <>{parts}</> : <bdi dir="ltr">{parts}</bdi>;
}

/** Very long text is drawn on request, and says plainly that there is more. */
export function Clipped({
  text,
  most = FIRST_CHARACTERS,
  draw,
}: {
  text: string;
  most?: number;
  draw: (shown: string) => ComponentChildren;
}): JSX.Element {
  const [whole, setWhole] = useState(false);
  const left = whole ? 0 : text.length - most;
  return (
    <>
      {draw(left > 0 ? text.slice(0, most) : text)}
      {left > 0 && (
        <button type="button" class="notice" onClick={() => setWhole(true)}>
          {left.toLocaleString("en")} more characters are not shown. Show all
        </button>
      )}
    </>
  );
}

export function Block({ text }: { text: string }): JSX.Element {
  return (
    <Clipped
      text={text}
      draw={(shown) => (
        <pre>
          <Text>{shown}</Text>
        </pre>
      )}
    />
  );
}

export function Json({ value }: { value: unknown }): JSX.Element {
  return <Block text={JSON.stringify(value, null, 2) ?? "null"} />;
}

/** An object's fields, with text as it will be read: line breaks and all. */
export function Fields({ value }: { value: unknown }): JSX.Element {
  const entries = typeof value === "object" && value && !Array.isArray(value) ? Object.entries(value) : [];
  return entries.length === 0 ? <Json value={value} /> : <Pairs of={entries} />;
}

export function Pairs({ of: entries }: { of: [string, unknown][] }): JSX.Element {
  if (entries.length > MOST_PAIRS)
    return <Block text={entries.map((pair) => pair.map((each) => JSON.stringify(each)).join(": ")).join("\n")} />;
  return (
    <dl class="fields">
      {entries.map(([name, each]) => (
        <>
          <dt>
            <Text>{name}</Text>
          </dt>
          <dd class={typeof each === "string" ? "string" : ""}>
            {typeof each === "string" ? <Block text={each} /> : <Json value={each} />}
          </dd>
        </>
      ))}
    </dl>
  );
}

export function Code({
  text,
  marked = [],
  firstLine = 1,
}: {
  text: string;
  marked?: (number | undefined)[];
  firstLine?: number;
}): JSX.Element {
  const box = useRef<HTMLPreElement>(null);
  useEffect(
    () => box.current?.scrollTo(0, (box.current.querySelector<HTMLElement>(".marked")?.offsetTop ?? 0) - 100),
    [marked.join()],
  );
  return (
    <pre class="code" ref={box} tabIndex={0}>
      {text
        .replace(/\n$/, "")
        .split("\n")
        .map((line, index) => (
          <span class={marked.includes(index + firstLine) ? "line marked" : "line"} data-n={index + firstLine}>
            <Text>{line}</Text>
          </span>
        ))}
    </pre>
  );
}

export function Diff({ text }: { text: string }): JSX.Element {
  const draw = (shown: string): JSX.Element => {
    // Counted, since an added line that starts with "++ " must not pass for a file's header.
    let left = 0;
    const lines = shown
      .replace(/\n$/, "")
      .split("\n")
      .map((line) => {
        const hunk = left <= 0 && /^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))?/.exec(line);
        const kind = left > 0 ? ({ "+": "added", "-": "removed", " ": "same" }[line[0] ?? " "] ?? "head") : "head";
        left = hunk
          ? Number(hunk[1] ?? 1) + Number(hunk[2] ?? 1)
          : left - (kind === "same" ? 2 : kind === "head" ? 0 : 1);
        return (
          <span class={`line ${kind}`}>
            <Text>{line}</Text>
          </span>
        );
      });
    return <pre class="diff">{lines}</pre>;
  };
  return text ? <Clipped text={text} draw={draw} /> : <p class="quiet">The source is the same.</p>;
}
