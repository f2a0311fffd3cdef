import { describePermission, permissionsOf } from "../../../capabilities/compare.ts";
import type { Extension } from "../../client/index.ts";

/** What an extension may do, as the end of "It may ...". */
export const permissionsText = ({ capabilities }: Pick<Extension, "capabilities">): string =>
  permissionsOf(capabilities).map(describePermission).join(", ") || "only compute";
