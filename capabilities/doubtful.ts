/** Stands in for a field that cannot be known. A condition that looks at it is in doubt. */
export class Doubtful {
  constructor(readonly why: string) {}
}
