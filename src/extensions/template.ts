// Gives the session exactly the extensions that its template names.
import { toWhittleError, WhittleError } from "../contract/errors.ts";
import { parsePin } from "../contract/names.ts";
import type { Run } from "../kernel/run.ts";
import type { TemplateCopy } from "../kernel/template.ts";
import { Locks } from "../storage/locks.ts";
import type { Catalog } from "./catalog.ts";
import type { Deployer } from "./deployer.ts";
import type { Library } from "./library.ts";

export class TemplateExtensions {
  readonly #locks = new Locks();

  constructor(
    private readonly template: TemplateCopy,
    private readonly catalog: Catalog,
    private readonly library: Library,
    private readonly deployer: Deployer,
    /** What it installed at another installation was that library's "orders@2", which may be other code. */
    private readonly hasMoved: boolean,
  ) {}

  /** `pins` are entries of the library, as "orders@2". Nothing is removed unless all of them could be installed. */
  install(pins: string[], run: Run): Promise<void> {
    const { catalog, deployer } = this;
    return this.#locks.with("", async () => {
      for (const pin of pins) await this.#installOne(pin, run);
      for (const name of catalog.names()) {
        const isWanted = pins.some((pin) => pin.startsWith(`${name}@`));
        if (catalog.live(name)?.template && !isWanted) await deployer.withdraw(name, run);
      }
    });
  }

  async #installOne(pin: string, run: Run): Promise<void> {
    const { name, version } = parsePin(pin);
    const template = this.template.name;
    const live = this.catalog.live(name);
    const isPinned = live?.installedFrom === pin && live.template === template && !live.suspended;
    try {
      if (isPinned && (!this.hasMoved || live.digest === (await this.library.get(name, version)).entry.digest)) return;
      await this.library.install({ name, version }, run, template);
    } catch (thrown) {
      const { code, message } = toWhittleError(thrown);
      throw new WhittleError(code, `${pin} could not be installed: ${message}`);
    }
  }
}
