/** Something that the person at the terminal can put right. It is printed without a stack. */
export class Problem extends Error {}
