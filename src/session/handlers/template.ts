import { WhittleError } from "../../contract/errors.ts";
import type { TemplateExtensions } from "../../extensions/template.ts";
import type { AuditLog } from "../../kernel/audit/log.ts";
import type { TemplateCopy } from "../../kernel/template.ts";
import type { Usage } from "../../kernel/usage.ts";
import { dayOf } from "../../storage/time.ts";
import type { HandlersOf } from "./handler.ts";

export function templateHandlers(
  audit: AuditLog,
  template: TemplateCopy,
  extensions: TemplateExtensions,
  usage: Usage,
): HandlersOf<"template" | "usage"> {
  return {
    usage: () => ({ day: dayOf(Date.now()), use: usage.today, quotas: usage.quotas }),
    "template.sync": async ({ extensions: pins }, run) => {
      await template.renew();
      // A session that was deleted as the account set out must not come back.
      if (!pins || audit.isEmpty) return;
      await extensions.install(template.name ? pins : [], run).catch((error: unknown) => {
        // A deletion stops it. That is no fault of the version's, and the account comes again if the session is still there.
        throw run.isStopped ? new WhittleError("unavailable", "The install was stopped.") : error;
      });
    },
  };
}
