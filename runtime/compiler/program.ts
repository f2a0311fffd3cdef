import { LRUCache } from "lru-cache";
import ts from "typescript";
import libraries, { nodeLibrary } from "whittle:type-libraries";
import { normalizePath, parentOf } from "../../capabilities/paths.ts";
import { walk } from "./syntax.ts";

const LIBRARY = "/whittle:/library.d.ts";
const NODE_LIBRARY = "/whittle:/node.d.ts";
/** Declares the module "whittle", or the connectors of a script. */
export const PLATFORM = "/whittle:/platform.d.ts";

const OPTIONS: ts.CompilerOptions = {
  strict: true,
  target: ts.ScriptTarget.ES2025,
  // Each file becomes a function, so a module starts inside a call: metered, logged, and with a working clock.
  module: ts.ModuleKind.CommonJS,
  moduleResolution: ts.ModuleResolutionKind.Bundler,
  moduleDetection: ts.ModuleDetectionKind.Force,
  resolveJsonModule: true,
  allowJs: true,
  noUncheckedSideEffectImports: false,
  skipLibCheck: true,
  noLib: true,
  types: [],
  sourceMap: true,
  removeComments: true,
  newLine: ts.NewLineKind.LineFeed,
  rootDir: "/",
  outDir: "/whittle:/out",
};

/** An author's file is a module even with no import or export. TypeScript has only an internal field for saying so. */
function parse(name: string, text: string): ts.SourceFile {
  const asModule = (file: ts.SourceFile): void => void Object.assign(file, { externalModuleIndicator: true });
  const setExternalModuleIndicator = /\.(d\.[cm]?ts|json)$/.test(name) ? undefined : asModule;
  return ts.createSourceFile(name, text, { languageVersion: ts.ScriptTarget.ES2025, setExternalModuleIndicator }, true);
}

// Parsing and binding the library is most of a cold compile, and its tree is safe to share between programs.
let library: ts.SourceFile | undefined;
let nodeTypes: ts.SourceFile | undefined;

// Most compiles in a row have the same platform types.
const platforms = new LRUCache<string, ts.SourceFile>({
  maxSize: 200_000,
  sizeCalculation: ({ text }) => text.length + 1,
  memoMethod: (text) => parse(PLATFORM, text),
});

export function isLibrary(node: ts.Node): boolean {
  return node.getSourceFile() === library;
}

export function isNodeLibrary(node: ts.Node): boolean {
  return node.getSourceFile() === nodeTypes;
}

/** The author's files, by absolute name. Each is parsed when it is first needed. */
export class Sources {
  readonly #parsed = new Map<string, ts.SourceFile>();

  constructor(private readonly texts: ReadonlyMap<string, string>) {}

  get names(): string[] {
    return [...this.texts.keys()];
  }

  get(name: string): ts.SourceFile | undefined {
    const text = this.texts.get(name);
    if (text === undefined) return undefined;
    if (!this.#parsed.has(name)) this.#parsed.set(name, parse(name, text));
    return this.#parsed.get(name);
  }

  /** The file that a relative import names. */
  resolve(specifier: string, importer: string): string | undefined {
    if (!/^\.\.?(\/|$)/.test(specifier)) return undefined;
    const path = normalizePath(`${parentOf(importer)}/${specifier}`);
    const stem = path.replace(/\.js$/, "");
    const candidates = [`${stem}.ts`, path, `${stem}.js`, `${stem}.d.ts`, normalizePath(`${path}/index.ts`)];
    return candidates.find((name) => /\.(ts|js|json)$/.test(name) && this.texts.has(name));
  }
}

/** The types of npm packages. `links` has what each file's imports name; those of the author's files are under "". */
export interface Declarations {
  sources: Sources;
  links: ReadonlyMap<string, ReadonlyMap<string, string>>;
}

export interface Project {
  program: ts.Program;
  /** The author's files that the entry reaches. */
  files: ts.SourceFile[];
  /** Every import, with the file that it names if there is one. */
  imports: { literal: ts.StringLiteralLike; importer: ts.SourceFile; target?: string; isTyped?: boolean }[];
}

export interface ProjectOptions {
  compilerOptions?: ts.CompilerOptions;
  packages?: Declarations;
  hasNodeTypes?: boolean;
}

export function createProject(
  sources: Sources,
  roots: string[],
  platform: string,
  { compilerOptions, packages, hasNodeTypes }: ProjectOptions,
): Project {
  library ??= parse(LIBRARY, libraries);
  const own = new Map([
    [LIBRARY, library],
    [PLATFORM, platforms.memo(platform)],
  ]);
  if (hasNodeTypes) own.set(NODE_LIBRARY, (nodeTypes ??= parse(NODE_LIBRARY, nodeLibrary)));
  const imports: Project["imports"] = [];
  const host: ts.CompilerHost = {
    getSourceFile: (name) => own.get(name) ?? sources.get(name) ?? packages?.sources.get(name),
    fileExists: () => false,
    readFile: () => undefined,
    writeFile: () => undefined,
    getDefaultLibFileName: () => LIBRARY,
    getCurrentDirectory: () => "/",
    getCanonicalFileName: (name) => name,
    useCaseSensitiveFileNames: () => true,
    getNewLine: () => "\n",
    resolveModuleNameLiterals: (literals, name, _redirect, _options, importer) =>
      literals.map((literal) => {
        const isAuthors = !!sources.get(name);
        const file = isAuthors ? sources.resolve(literal.text, name) : undefined;
        const target = file ?? packages?.links.get(isAuthors ? "" : name)?.get(literal.text);
        if (isAuthors) imports.push({ literal, importer, target: file, isTyped: !!target });
        const extension = target && /(\.d)?\.\w+$/.exec(target)?.[0];
        return { resolvedModule: extension ? { resolvedFileName: target, extension } : undefined };
      }),
  };
  const rootNames = [...own.keys(), ...roots, ...sources.names.filter((name) => name.endsWith(".d.ts"))];
  const program = ts.createProgram({ rootNames, options: { ...OPTIONS, ...compilerOptions }, host });
  return { program, imports, files: program.getSourceFiles().filter((file) => sources.get(file.fileName) === file) };
}

/** Where the files name one of the library's globals. */
export function usesOfGlobal({ program }: Project, files: ts.SourceFile[], name: string): ts.Node[] {
  const uses: ts.Node[] = [];
  for (const file of files.filter(({ text }) => text.includes(name))) {
    walk(file, (node) => {
      if (!ts.isIdentifier(node) || node.text !== name || ts.isTypeOfExpression(node.parent)) return;
      if (program.getTypeChecker().getSymbolAtLocation(node)?.declarations?.some(isLibrary)) uses.push(node);
    });
  }
  return uses;
}
