// Builds the parts of this folder, for the session's wiring.
import type { Runs } from "../kernel/run.ts";
import type { Usage } from "../kernel/usage.ts";
import type { Undo } from "../storage/files/undo.ts";
import type { HostConnectors } from "../tools/host-connectors.ts";
import { Decisions } from "./decisions.ts";
import { Executor } from "./executor.ts";
import { Interpreter, type InterpreterDependencies } from "./interpreter.ts";
import type { KeeperDependencies } from "./keeper.ts";
import { Leaves } from "./leaves.ts";
import { Executions } from "./lifecycle.ts";
import { Previews } from "./previews.ts";
import { Rollbacks } from "./rollback.ts";
import { ExecutionStore } from "./store.ts";
import { ExecutionViews } from "./views.ts";
import { Waker } from "./waker.ts";

type ExecutionFeatureDependencies = InterpreterDependencies &
  Omit<KeeperDependencies, "store" | "leaves"> & { runs: Runs; usage: Usage; undo: Undo; connectors: HostConnectors };

export interface ExecutionFeatures {
  executionStore: ExecutionStore;
  executionViews: ExecutionViews;
  executions: Executions;
  executor: Executor;
  decisions: Decisions;
  previews: Previews;
  rollbacks: Rollbacks;
  waker: Waker;
}

export function createExecutions(deps: ExecutionFeatureDependencies): ExecutionFeatures {
  const { session, db, audit, events, policy, approvals, kernel, runs, slots, sandboxes, compiler, undo } = deps;
  const store = new ExecutionStore(db);
  const leaves = new Leaves(db);
  const executions = new Executions({ db, audit, events, approvals, store, undo, leaves });
  const interpreter = new Interpreter({ session, db, policy, kernel, slots, sandboxes, compiler });
  const executor = new Executor({
    session,
    usage: deps.usage,
    db,
    audit,
    events,
    approvals,
    kernel,
    runs,
    compiler,
    interpreter,
    store,
    leaves,
    executions,
  });
  return {
    executionStore: store,
    executionViews: new ExecutionViews(store, approvals),
    executions,
    executor,
    decisions: new Decisions({ db, events, policy, approvals, kernel, store, leaves, executor }),
    previews: new Previews({ audit, policy, kernel, runs, store, leaves, interpreter, executor }),
    rollbacks: new Rollbacks(kernel, store, deps.connectors),
    waker: new Waker(events, store, executor),
  };
}
