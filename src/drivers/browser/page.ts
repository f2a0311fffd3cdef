// The helpers of `cdp.*`, in terms of raw commands.
import { Buffer } from "node:buffer";
import { WhittleError } from "../../contract/errors.ts";

export type Send = <Result>(method: string, params?: object) => Promise<Result>;

const POLL_MS = 25;
const LOAD_MS = 15_000;
const FIND_MS = 5000;

/** Runs in the page. Typing goes to whatever has the focus, so a field that does not take it must be an error. */
const PREPARE_FIELD = `(field, text) => {
  field.focus();
  if (document.activeElement !== field || field.readOnly) return "unusable";
  if (field.options) {
    const option = [...field.options].find(({ label, value }) => label === text || value === text);
    if (option) field.value = option.value;
    for (const type of option ? ["input", "change"] : []) field.dispatchEvent(new Event(type, { bubbles: true }));
    return option ? "chosen" : "unusable";
  }
  if (field.select) field.select();
  else if (field.isContentEditable) getSelection().selectAllChildren(field);
  else return "unusable";
  return "field";
}`;

const failed = (message: string): WhittleError => new WhittleError("browser_failed", message);
const element = (selector: string): string => `document.querySelector(${JSON.stringify(selector)})`;

export class Page {
  constructor(readonly send: Send) {}

  async evaluate<T>(expression: string): Promise<T> {
    const { result, exceptionDetails } = await this.send<{
      result: { value?: T; type: string };
      exceptionDetails?: { text: string; exception?: { description?: string } };
    }>("Runtime.evaluate", { expression, returnByValue: true, awaitPromise: true, userGesture: true });
    if (exceptionDetails)
      throw failed(`The page threw ${exceptionDetails.exception?.description ?? exceptionDetails.text}`);
    return result.type === "function" ? this.evaluate(`(${expression})()`) : ((result.value ?? null) as T);
  }

  async open(url: string): Promise<{ url: string; title: string; status: number }> {
    const { errorText } = await this.send<{ errorText?: string }>("Page.navigate", { url });
    if (errorText && errorText !== "net::ERR_HTTP_RESPONSE_CODE_FAILURE")
      throw failed(`The page did not load: ${errorText}.`);
    await this.#loaded();
    return this.evaluate(
      '({ url: location.href, title: document.title, status: performance.getEntriesByType("navigation")[0]?.responseStatus ?? 0 })',
    );
  }

  async waitFor(selector: string, timeoutMs = FIND_MS): Promise<void> {
    if (!(await this.#until(`!!${element(selector)}`, timeoutMs)))
      throw failed(`Nothing matched ${JSON.stringify(selector)} within ${timeoutMs} ms.`);
  }

  async text(selector: string): Promise<string> {
    await this.waitFor(selector);
    return this.evaluate(`${element(selector)}.innerText ?? ${element(selector)}.textContent`);
  }

  async click(selector: string): Promise<void> {
    await this.waitFor(selector);
    const box = await this.evaluate<{ x: number; y: number; width: number; height: number }>(
      `(${element(selector)}.scrollIntoView({ block: "center", behavior: "instant" }), ${element(selector)}.getBoundingClientRect().toJSON())`,
    );
    if (box.width * box.height === 0)
      throw failed(`${JSON.stringify(selector)} is not visible, so it cannot be clicked.`);
    const at = { x: box.x + box.width / 2, y: box.y + box.height / 2, button: "left", clickCount: 1 };
    for (const type of ["mousePressed", "mouseReleased"]) await this.send("Input.dispatchMouseEvent", { type, ...at });
    await this.#settle();
  }

  /** Replaces what the field holds. */
  async type(selector: string, text: string, submit: boolean): Promise<void> {
    await this.waitFor(selector);
    const found = await this.evaluate<string>(`(${PREPARE_FIELD})(${element(selector)}, ${JSON.stringify(text)})`);
    if (found === "unusable")
      throw failed(
        `${JSON.stringify(selector)} cannot take that text: it is disabled, hidden or not a field, or has no such option.`,
      );
    if (found === "field") await this.send("Input.insertText", { text });
    if (!submit) return;
    const enter = { key: "Enter", code: "Enter", windowsVirtualKeyCode: 13 };
    await this.send("Input.dispatchKeyEvent", { type: "keyDown", text: "\r", ...enter });
    await this.send("Input.dispatchKeyEvent", { type: "keyUp", ...enter });
    await this.#settle();
  }

  async screenshot(fullPage: boolean): Promise<Uint8Array> {
    const size =
      fullPage &&
      (await this.evaluate<object>(
        "({ width: innerWidth, height: Math.min(document.documentElement.scrollHeight, 16000) })",
      ));
    const { data } = await this.send<{ data: string }>(
      "Page.captureScreenshot",
      size ? { captureBeyondViewport: true, clip: { x: 0, y: 0, scale: 1, ...size } } : {},
    );
    return Buffer.from(data, "base64");
  }

  /** Gives a navigation that an input set off the moment that it needs to begin. */
  async #settle(): Promise<void> {
    await scheduler.wait(2 * POLL_MS);
    await this.#loaded();
    if ((await this.evaluate("location.protocol")) === "chrome-error:")
      throw failed("That led to a page that did not load. Its host may not be in the policy's capabilities.net.");
  }

  /** A page that never finishes loading is still worth reading, so this gives up without an error. */
  async #loaded(): Promise<void> {
    await this.#until('document.readyState === "complete"', LOAD_MS);
  }

  async #until(condition: string, timeoutMs: number): Promise<boolean> {
    for (const end = Date.now() + timeoutMs; ; await scheduler.wait(POLL_MS)) {
      const holds = await this.evaluate<boolean>(condition).catch((error: Error) => {
        if (/context was destroyed|target navigated|Cannot find (default )?(execution )?context/i.test(error.message))
          return false;
        throw error;
      });
      if (holds || Date.now() >= end) return holds;
    }
  }
}
