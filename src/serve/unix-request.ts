import http from "node:http";
import { text } from "node:stream/consumers";

export interface TextAnswer {
  status: number;
  headers: http.IncomingHttpHeaders;
  text: string;
}

/** One HTTP request over a Unix socket, which Node's `fetch` cannot make. */
export async function requestTo(socketPath: string, options: http.RequestOptions, body?: string): Promise<TextAnswer> {
  const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
    http
      .request({ ...options, socketPath }, resolve)
      .on("error", reject)
      .end(body);
  });
  return { status: response.statusCode!, headers: response.headers, text: await text(response) };
}
