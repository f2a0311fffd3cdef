const KiB = 1024;
const MiB = 1024 * KiB;

/** Every size, depth and rate that Whittle bounds. docs/limits.md explains each, and a test keeps the two in step. */
export const LIMITS = {
  sourceBytes: 2 * MiB,
  sourceFiles: 500,
  checkerSteps: 400_000,
  checkerStepsPerCharacter: 1,
  buildMs: 120_000,
  diagnostics: 20,
  schemaNodes: 50_000,
  schemaDepth: 64,
  toolsPerExtension: 200,
  toolNameLength: 64,
  examples: 100,
  extensions: 500,
  capabilityEntries: 100,

  bodyBytes: 8 * MiB,
  valueBytes: 5 * MiB,
  jsonDepth: 128,
  pageItems: 1000,
  pageBytes: 8 * MiB,
  requestsPerSecond: 200,
  requestBurst: 3000,
  tokenSeconds: 365 * 86_400,
  idempotencySeconds: 86_400,

  cpuMs: 3000,
  wallMs: 30_000,
  logEntries: 1000,
  logBytes: 256 * KiB,
  sandboxSlots: 9,
  topLevelSlots: 5,
  queuedCalls: 2000,
  callDepth: 4,
  hostCalls: 10_000,
  fetches: 100,
  redirects: 10,
  requestBytes: 20 * MiB,
  wholeResponseBytes: 200 * MiB,
  crossingBytes: 30 * MiB,

  kvKeyBytes: KiB,
  kvValueBytes: MiB,
  kvBytes: 256 * MiB,
  fileBytes: 20 * MiB,
  pathBytes: KiB,
  workspaceEntries: 100_000,
  workspaceBytes: 2048 * MiB,
  stateCallBytes: 48 * MiB,
  secrets: 100,
  secretBytes: 16 * KiB,
  policyRules: 500,
  pendingApprovals: 1000,
  approvalSeconds: 86_400,

  codeBytes: 512 * KiB,
  passWallFactor: 4,
  executionCalls: 5000,
  executionTimers: 20_000,
  journalBytes: 256 * MiB,
  callPreviewBytes: 64 * KiB,
  recordDays: 30,
  recordsKept: 10_000,
  snippets: 100,
  snippetBytes: 32 * KiB,
  browserContexts: 32,

  modelCharacters: 32_000,
  overflowResults: 20,
  statusSeconds: 120,
  edits: 100,
  drafts: 50,
  listedTools: 100,
  listedToolBytes: 128 * KiB,
  clientTools: 20,
  clientToolBytes: 128 * KiB,
  chatSteps: 50,
  chatRetries: 4,
  queuedTurns: 100,
  windowMessages: 400,
  windowCharacters: 400_000,
  windowMediaBytes: 10 * MiB,
  inlineMediaBytes: 32 * KiB,
  summaryCharacters: 100_000,
  contextBlocks: 100,
  contextTokens: 50_000,
  blockBytes: 4 * MiB,

  packages: 200,
  listingBytes: 24 * MiB,
  tarballBytes: 20 * MiB,
  unpackedBytes: 48 * MiB,
  packageFiles: 20_000,
  bundleBytes: 3 * MiB,
  packageTypeBytes: 4 * MiB,
  hookMs: 5000,
  hookCharacters: 20_000,

  openFibers: 10_000,
  fibersAtOnce: 8,
  fiberRetries: 20,
  agentDepth: 2,
  openAgents: 10,
  mcpServers: 20,
  mcpTools: 1000,
  containerBytes: 2 * MiB,
} as const;

/** What holds instead where an isolate has 128 MB. docs/deploying.md has these, and how they were measured. */
export const CLOUDFLARE_LIMITS = {
  compiledBytes: 256 * KiB,
  unpackedBytes: 24 * MiB,
  bundleBytes: MiB,
  packageTypeBytes: 2 * MiB,
  scriptValueBytes: 8 * MiB,
} as const;

export const ON_CLOUDFLARE = "on Cloudflare, where an isolate has 128 MB";

/** A size as the limits page writes it: "2 MiB", "1.5 KiB", "300 bytes". */
export function formatBytes(bytes: number): string {
  const [unit, size] = bytes >= MiB ? ["MiB", MiB] : bytes >= KiB ? ["KiB", KiB] : ["bytes", 1];
  return `${Math.ceil((bytes / size) * 10) / 10} ${unit}`;
}
