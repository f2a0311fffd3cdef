// The CLI's commands for files, executions and the webhook.
import fs from "node:fs";
import { expect, test } from "vitest";
import { newSession } from "./support/api.ts";
import { terminal } from "./support/cli.ts";
import { startMock } from "./support/mock.ts";

test("files are put, listed, got and deleted, byte for byte", async () => {
  const api = newSession();
  const { whittle, piped, write, cwd } = terminal(api);
  const bytes = Buffer.from("K\xf6ln\0\x1b", "latin1");
  write("a.ts", bytes);
  await Promise.all([whittle("files", "put", "/d/", "a.ts"), piped("Köln", "files", "put", "/d/\u202eb")]);
  const [listed, got, json, folder, source] = await Promise.all([
    whittle("files", "list", "/d"),
    whittle("files", "get", "/d/\u202eb"),
    whittle("files", "get", "/d/a.ts", "--json"),
    whittle("files", "get", "/d"),
    whittle("check", "a.ts"),
    whittle("files", "get", "/d/a.ts", "--output", "copy"),
  ]);
  expect(listed.out).toMatch(/\/d\/a\.ts +file +6 .*\n\/d\/<U\+202E>b +file +5 /);
  expect(got.out).toBe("Köln");
  expect(json.json).toEqual({ path: "/d/a.ts", size: 6, base64: bytes.toString("base64") });
  expect(folder).toMatchObject({ exit: 1, err: expect.stringContaining("files list") });
  expect(source).toMatchObject({ exit: 1, err: expect.stringMatching(/a.ts is not valid utf-8.*Save it as UTF-8/) });
  expect(fs.readFileSync(`${cwd}/copy`)).toEqual(bytes);
  const [unpiped, swapped, full] = await Promise.all([
    piped("", "files", "put", "/d/a.ts"),
    whittle("files", "put", "a.ts", "/d/a.ts"),
    whittle("files", "rm", "/d"),
  ]);
  expect(full.err).toContain("Add --recursive");
  for (const slip of [unpiped, swapped])
    expect(slip).toMatchObject({ exit: 1, err: expect.stringContaining("comes first") });
  expect((await whittle("files", "ls", "./d")).out).toBe(listed.out);
  expect((await whittle("files", "delete", "/d", "--recursive")).exit).toBe(0);
  expect((await api.get("/files")).body.entries).toEqual([]);
});

test("executions are listed, shown, previewed, cancelled and rolled back", async () => {
  const api = newSession();
  const { whittle } = terminal(api);
  const code = 'await state.writeFile({ path: "/a", content: "one" }); console.log("\\x1b[2J"); return 7';
  const done = await api.execute(code);
  await api.rules("ask state.write");
  const paused = await api.execute(code);
  const [listed, shown, call, preview] = await Promise.all([
    whittle("executions", "--status", "paused", "--json"),
    whittle("executions", "show", done.id),
    whittle("executions", "call", done.id, "1"),
    whittle("executions", "preview", paused.id),
  ]);
  expect(listed.json.executions).toMatchObject([{ id: paused.id }]);
  expect(shown.out).toMatch(/is completed[^]*state.writeFile +done[^]*<U\+001B>\[2J[^]*Result: 7/);
  expect(call.out).toContain('"content": "one"');
  expect(preview.out).toContain("It would return 7");
  await api.rules();
  const [cancelled, undone] = await Promise.all([
    whittle("executions", "cancel", paused.id),
    whittle("executions", "rollback", done.id),
  ]);
  expect(cancelled).toMatchObject({ exit: 0, out: expect.stringContaining("is cancelled") });
  expect(undone.out).toContain("Restored /a");
  expect((await api.get("/files/a")).status).toBe(404);
});

test("the webhook is set, shown and deleted", async () => {
  const api = newSession();
  const { whittle, piped } = terminal(api);
  const { url } = await startMock();
  const secret = `whsec_${"a".repeat(32)}`;
  expect((await piped(`${secret}\n`, "webhook", "set", url, "--secret", "-")).out).toBe(`${secret}\n`);
  expect((await whittle("webhook")).out).toBe(`${url}\n`);
  await whittle("webhook", "delete");
  expect((await api.get("/webhook")).body).toEqual({ url: null });
});
