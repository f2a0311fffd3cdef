import { expect, test } from "vitest";
import { newSession, ownServer } from "./support/api.ts";
import { startMock } from "./support/mock.ts";

const sh = async (api, command, more = {}) => {
  const answer = await api.post("/shell", { command, ...more });
  expect(answer.status, answer.text).toBe(200);
  return answer.body.result;
};

test("it works on the workspace, and its own folders never land there", async () => {
  const api = newSession();
  const bytes = Buffer.from([0, 200, 255, 10]);
  await api.put("/files/data/a.csv", "é,2\nb,1\n");
  await api.put("/files/data/raw", bytes);
  const script = `mkdir out && sort -t, -k2 data/*.csv | awk -F, '{ print $1 }' > out/names; cat data/raw > out/copy; echo x > /dev/null
    echo x > /usr/x; echo x > /bin/../proc/y; cp -r /bin /b 2>/dev/null; echo '{"a":1}' | jq .a; grep -rl é /data /out | sort; which ls; echo abc | gzip | gunzip`;
  expect(await sh(api, script)).toEqual({
    stdout: "1\n/data/a.csv\n/out/names\n/usr/bin/ls\nabc\n",
    stderr: expect.stringMatching(/^bash: .usr.x is not kept.*\n.*.proc.y is not kept.*\n$/),
    exitCode: 0,
  });
  expect([(await api.get("/files/out/names")).text, (await api.get("/files/out/copy")).bytes]).toEqual([
    "b\né\n",
    bytes,
  ]);
  expect((await api.get("/files")).body.entries.map(({ path }) => path)).toEqual(["/data", "/out"]);
  expect(await sh(api, "cat nothing")).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("No such file") });
});

test("the state rules hold, and a run can be rolled back", async () => {
  const api = newSession();
  const { id } = await api.execute('await shell.run({ command: "echo one > a" })');
  await api.rules("deny state.write");
  expect([(await sh(api, "cat a")).stdout, (await sh(api, "echo two > a")).stderr]).toEqual([
    "one\n",
    expect.stringContaining("denies"),
  ]);
  await api.rules("ask state.write");
  expect((await sh(api, "cat a; rm a", { readOnly: true })).exitCode).toBe(1);
  const { approval } = (await api.post("/shell", { command: "cp a b" })).body;
  expect((await api.get("/files/b")).status).toBe(404);
  await api.post(`/approvals/${approval.id}/approve`);
  await api.post(`/executions/${id}/rollback`);
  expect((await api.get("/files")).body.entries.map(({ path }) => path)).toEqual(["/b"]);
  await api.rules("deny state.read");
  expect((await sh(api, "cat b")).stdout).toBe("");
});

test("it has no network, and meets the same limits", async () => {
  const { api } = await ownServer({ WHITTLE_CPU_MS: "1000" });
  const outside = await startMock();
  expect([(await sh(api, `curl ${outside.url}`)).exitCode, outside.requests]).toEqual([127, []]);
  for (const command of ["while true; do :; done", "awk 'BEGIN { while (1) n++ }'"])
    expect((await api.post("/shell", { command })).error?.code).toBe("limit_exceeded");
  expect((await sh(api, "echo fine")).stdout).toBe("fine\n");
  expect((await api.post("/executions", { code: "sandbox.exec({})" })).error.message).toContain("no container");
});

test("remembering a command that only reads allows no write", async () => {
  const api = newSession();
  await api.rules("ask shell.run", "ask state.write");
  const { approval } = (await api.post("/shell", { command: "ls", readOnly: true })).body;
  await api.post(`/approvals/${approval.id}/approve`, { remember: true });
  expect([
    (await sh(api, "echo a", { readOnly: true })).stdout,
    (await api.post("/shell", { command: "echo x > w" })).status,
  ]).toEqual(["a\n", 202]);
});

test("text that is not ASCII comes through read, mapfile, pipes and redirections as it is", async () => {
  const api = newSession();
  const text = "Köln à €\n日本😀\n";
  await api.put("/files/in", text);
  const scripts = [
    'while read l; do echo "$l"; done < in',
    'cat in | while IFS= read -r a b; do echo "$a$b"; done',
    'while read -ra words; do echo "${words[*]}"; done <<< "$(cat in)"',
    'while builtin read; do echo "$REPLY"; done < <(cat in)',
    'while read -u 3 l; do echo "$l"; done 3< in',
    'mapfile -t lines < in; printf "%s\\n" "${lines[@]}"',
    "{ read first; echo $first; cat; } < in | tee copy",
    `bash -c 'readarray -O 2 a; printf %s "\${a[@]}"' < in`,
    'set -e; read l < in || :; while read l; do echo "$l"; done < in',
  ];
  const { stderr } = await sh(api, scripts.map((script, n) => `( ${script} ) > out${n}`).join("\n"));
  expect(stderr).toBe("");
  for (const [n, script] of scripts.entries()) expect((await api.get(`/files/out${n}`)).text, script).toBe(text);
  expect((await sh(api, "read -n 2 l < in")).stderr).toContain("count bytes");
  expect((await sh(api, "IFS=€ read a b < in")).stderr).toContain("must be ASCII");
});

test("a file that is not UTF-8 is copied as it is, and never changed in silence", async () => {
  const api = newSession();
  const bytes = Buffer.from("Köln\n", "latin1");
  await api.put("/files/a", bytes);
  expect(await sh(api, "sed -i s/K/k/ a")).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("not UTF-8") });
  expect((await sh(api, "cat a > b; sort a")).stderr).toContain("not UTF-8: /a");
  for (const name of ["a", "b"]) expect((await api.get(`/files/${name}`)).bytes).toEqual(bytes);
});
