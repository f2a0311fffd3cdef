// The API as data. Routes, OpenAPI, authorization and the client all derive from these tables.
import type * as z from "zod";
import { accountLogOperations } from "./operations/account.ts";
import { agentOperations } from "./operations/agents.ts";
import { apiOperations } from "./operations/apis.ts";
import { approvalOperations } from "./operations/approvals.ts";
import { auditOperations } from "./operations/audit.ts";
import { authorityOperations } from "./operations/authority.ts";
import { callOperations } from "./operations/calls.ts";
import { chatOperations } from "./operations/chat.ts";
import { executionOperations } from "./operations/executions.ts";
import { extensionOperations } from "./operations/extensions.ts";
import { fiberOperations } from "./operations/fibers.ts";
import { fileOperations } from "./operations/files.ts";
import { gatewayOperations } from "./operations/gateway.ts";
import { libraryOperations } from "./operations/library.ts";
import { mcpServerOperations } from "./operations/mcp-servers.ts";
import { modelOperations } from "./operations/model.ts";
import { moveOperations } from "./operations/move.ts";
import { policyOperations } from "./operations/policy.ts";
import { secretOperations } from "./operations/secrets.ts";
import { sessionIndexOperations } from "./operations/sessions.ts";
import { shellOperations } from "./operations/shell.ts";
import { templateOperations } from "./operations/templates.ts";
import { transcriptOperations } from "./operations/transcript.ts";
import { triggerOperations } from "./operations/triggers.ts";

export { gatewayOperations };

/** What a session's dispatcher runs. */
export const sessionOperations = {
  ...extensionOperations,
  ...callOperations,
  ...executionOperations,
  ...approvalOperations,
  ...authorityOperations,
  ...secretOperations,
  ...policyOperations,
  ...fileOperations,
  ...auditOperations,
  ...libraryOperations,
  ...fiberOperations,
  ...agentOperations,
  ...mcpServerOperations,
  ...shellOperations,
  ...triggerOperations,
  ...apiOperations,
  ...modelOperations,
  ...chatOperations,
  ...transcriptOperations,
};

/** What the account object runs. */
export const accountOperations = { ...templateOperations, ...sessionIndexOperations, ...accountLogOperations };

export const operations = { ...gatewayOperations, ...accountOperations, ...sessionOperations, ...moveOperations };

export type SessionOperation = keyof typeof sessionOperations;
export type MoveOperation = keyof typeof moveOperations;
export type AccountOperation = keyof typeof accountOperations;
export type GatewayOperation = keyof typeof gatewayOperations;
export type OperationName = keyof typeof operations;
export type RoutedOperation = {
  [Name in OperationName]: (typeof operations)[Name] extends { route: string } ? Name : never;
}[OperationName];

/** What a caller sends, what a handler gets once that is parsed, and what it answers. */
export type Sent<Name extends OperationName> = z.input<(typeof operations)[Name]["input"]>;
export type Input<Name extends OperationName> = z.output<(typeof operations)[Name]["input"]>;
export type Output<Name extends OperationName> = z.output<(typeof operations)[Name]["output"]>;
