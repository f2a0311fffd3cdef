const ROUTINE = [
  /^(Listening on|stack: |$)/,
  // A client has left.
  /disconnected|Broken pipe|operation was aborted/,
  // workerd's own mark for a warning that nobody need act on, such as that an alarm was moved just as it rang.
  /: (warning|info): NOSENTRY /,
];

/** Whether workerd prints this line in the ordinary course of things. */
export function isRoutine(line: string): boolean {
  return ROUTINE.some((pattern) => pattern.test(line));
}
