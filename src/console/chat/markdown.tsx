// A model's Markdown. markdown-it parses it, and its tokens become elements here: no HTML is ever made of its text, and
// no image is fetched, since its URL could carry data out.
import markdownIt, { type Token } from "markdown-it";
import { type ComponentChildren, Fragment, h, type JSX } from "preact";
import { useMemo } from "preact/hooks";
import { CopyButton } from "../parts/controls.tsx";
import { Block, Clipped, Text } from "../parts/text.tsx";

const parser = markdownIt({ html: false, linkify: true, breaks: true });
// Or every file's name would be a link, as "setup.sh" is a domain.
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });

/** More than a model writes in one answer. */
const MOST_CHARACTERS = 500_000;
const PLAIN_TAGS = new Set(["p", "blockquote", "ul", "li", "thead", "tbody", "tr", "em", "strong", "s"]);

const attribute = (token: Token, name: string): string => String(token.attrGet(name) ?? "");

/** Where it leads is always shown, whatever its text says. */
function Link({
  href,
  isBare,
  children,
}: {
  href: string;
  isBare?: boolean;
  children: ComponentChildren;
}): JSX.Element {
  const url = URL.parse(href);
  if (!url || !/^(https?|mailto):$/.test(url.protocol)) return <>{children}</>;
  const isOwn = url.origin === location.origin && url.pathname === "/" && url.hash.startsWith("#/sessions/");
  if (isOwn) return <a href={url.hash}>{children}</a>;
  return (
    <>
      <a href={url.href} target="_blank" rel="noopener noreferrer" title={url.href}>
        {children}
      </a>
      {!(isBare && !url.username) && <span class="quiet"> ({url.host || url.pathname})</span>}
    </>
  );
}

function containerOf(token: Token, children: ComponentChildren[]): ComponentChildren {
  const { tag, hidden, markup } = token;
  if (hidden) return h(Fragment, null, ...children);
  if (tag === "a")
    return (
      <Link href={attribute(token, "href")} isBare={markup === "linkify" || markup === "autolink"}>
        {children}
      </Link>
    );
  // The page has the one first heading.
  if (/^h\d$/.test(tag)) return h(tag <= "h2" ? "h2" : "h3", null, ...children);
  if (tag === "ol") return <ol start={Number(attribute(token, "start") || 1)}>{children}</ol>;
  if (tag === "th" || tag === "td")
    return h(tag, { class: attribute(token, "style").replace("text-align:", "to-") }, ...children);
  if (tag === "table")
    return (
      <div class="wide" tabIndex={0}>
        <table>{children}</table>
      </div>
    );
  return h(PLAIN_TAGS.has(tag) ? tag : "span", null, ...children);
}

function leafOf(token: Token): ComponentChildren {
  const { type, content, children, info } = token;
  if (type === "inline") return elementsOf(children ?? []);
  if (type === "softbreak" || type === "hardbreak") return <br />;
  if (type === "hr") return <hr />;
  if (type === "image")
    return (
      <Link href={attribute(token, "src")}>
        <Text>{`[Image, not loaded${content && `: ${content}`}]`}</Text>
      </Link>
    );
  if (type === "fence" || type === "code_block")
    return (
      <div class="fence">
        <div class="row apart quiet">
          <Text>{info.slice(0, 40)}</Text>
          <CopyButton text={content} what="the code" />
        </div>
        <Block text={content.replace(/\n$/, "")} />
      </div>
    );
  return type === "code_inline" ? (
    <code>
      <Text>{content}</Text>
    </code>
  ) : (
    <Text isProse>{content}</Text>
  );
}

function elementsOf(tokens: Token[]): ComponentChildren[] {
  const open: { token?: Token; children: ComponentChildren[] }[] = [{ children: [] }];
  for (const token of tokens) {
    if (token.nesting === 1) {
      open.push({ token, children: [] });
      continue;
    }
    const closed = token.nesting === -1 ? open.pop() : undefined;
    open.at(-1)!.children.push(closed ? containerOf(closed.token!, closed.children) : leafOf(token));
  }
  return open[0]!.children;
}

function Parsed({ text }: { text: string }): JSX.Element {
  return useMemo(
    () => (
      <div class="markdown" dir="auto">
        {elementsOf(parser.parse(text, {}))}
      </div>
    ),
    [text],
  );
}

export function Markdown({ text }: { text: string }): JSX.Element {
  return <Clipped text={text} most={MOST_CHARACTERS} draw={(shown) => <Parsed text={shown} />} />;
}
