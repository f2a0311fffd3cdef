// The runtime picks a FormData's boundary at random, past any seed. So in a durable call the body is written here.
import { replaceGlobals } from "./globals.ts";

const quoted = (name: string): string => `"${name.replace(/["\r\n]/g, encodeURIComponent)}"`;

function multipart(form: FormData): Blob {
  const boundary = crypto.randomUUID().replaceAll("-", "");
  const parts = [...form].flatMap(([name, value]) => {
    const head = `--${boundary}\r\nContent-Disposition: form-data; name=${quoted(name)}`;
    if (typeof value === "string") return [`${head}\r\n\r\n${value}\r\n`];
    const type = value.type || "application/octet-stream";
    return [`${head}; filename=${quoted(value.name)}\r\nContent-Type: ${type}\r\n\r\n`, value, "\r\n"];
  });
  return new Blob([...parts, `--${boundary}--\r\n`], { type: `multipart/form-data; boundary=${boundary}` });
}

const fixed = (body: unknown): unknown => (body instanceof FormData ? multipart(body) : body);

export function fixBoundaries(): void {
  replaceGlobals({
    Request: new Proxy(Request, {
      construct(target, [input, init]: [unknown, RequestInit?], subclass): object {
        const given = init?.body instanceof FormData ? { ...init, body: fixed(init.body) } : init;
        return Reflect.construct(target, [input, given], subclass) as object;
      },
    }),
    Response: new Proxy(Response, {
      construct: (target, [body, init], subclass) => Reflect.construct(target, [fixed(body), init], subclass) as object,
    }),
  });
}
