// Isolates on the Worker Loader itself, as on Cloudflare.
import { type IsolateMethods, workerCode } from "./code.ts";
import { type Isolates, type Job, withinTime } from "./job.ts";

/** A digest of the runtime's code. It is part of every id, so that an upgrade gets new isolates. */
declare const RUNTIME_BUILD: string;

export class OnLoader implements Isolates {
  constructor(
    private readonly loader: WorkerLoader,
    private readonly assets: Fetcher,
  ) {}

  async run({ isolate, code, method, request, host, wallMs }: Job): Promise<unknown> {
    const { loader } = this;
    const assets = (file: string): Promise<Response> => this.assets.fetch(`https://assets/runtime/${file}`);
    const worker =
      isolate === undefined
        ? loader.load(await workerCode(assets, code()))
        : loader.get(`${isolate}/${RUNTIME_BUILD}`, () => workerCode(assets, code()));
    return withinTime((worker.getEntrypoint() as unknown as IsolateMethods)[method]!(request, host?.exchange), {
      wallMs,
      host,
    });
  }

  placeOf(): string {
    return "";
  }
}
