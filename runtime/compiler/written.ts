// The checker forgets the alias of a primitive, and with it `@minimum` on `type Count = number`. The written type has
// it. So a schema that was made from the checker's type is walked beside the written one, and takes on the tags that
// are met. The schema's shape stays the checker's. Whatever this cannot follow goes to the warnings.
import ts from "typescript";
import type { JsonSchema } from "../json/schema.ts";
import { bind, type Bindings, isReference, keysOf, type Reference, resolve, targetOf, typeNodeOf } from "./bindings.ts";
import { jsDocOf } from "./comments.ts";
import type { Tags } from "./jsdoc.ts";
import { itemsOf, kindOf } from "./keywords.ts";
import { isLibrary } from "./program.ts";
import { type Branch, eachAlternative, type Refined, same, withItems, withValues } from "./refine.ts";
import { literalsOf, mayDescribe, mayHaveShape } from "./shapes.ts";
import { unaliased } from "./syntax.ts";

const MAX_DEPTH = 200;
const MAX_STEPS = 50_000;
/** These leave the values of their first argument as they are. */
const TRANSPARENT = /^(Partial|Required|Readonly|Pick|Omit|NonNullable|Exclude|Extract|Awaited|NoInfer)$/;

interface Scope {
  bindings: Bindings;
  depth: number;
  /** In a union's member, which must be told from the others. */
  isChoice?: boolean;
  /** The written type has only some of the schema's properties, or more. */
  isPart?: boolean;
  /** In a property, which has its descriptions already. */
  isMember?: boolean;
}

/** One walk, of one declaration's type. */
export class WrittenType {
  #steps = 0;
  /** How often a type parameter was met that only a use of its generic type can fill in. */
  #unbound = 0;
  #isBounded = false;
  /** Written types whose tags may have no place in their own part of the schema, but must have one in the whole. */
  readonly #doubtful: [ts.Node, Bindings][] = [];

  constructor(
    private readonly checker: ts.TypeChecker,
    private readonly tags: Tags,
    private readonly root: ts.TypeNode,
    /** Where a warning points. */
    private readonly place: ts.Node,
  ) {}

  applyTo(schema: JsonSchema, bindings: Bindings = new Map()): JsonSchema {
    this.#isBounded = this.tags.reachedFrom(this.root, bindings).length > 0;
    const refined = this.#refine(schema, this.root, { bindings, depth: 0 });
    if (!refined) this.#doubtful.push([this.root, bindings]);
    for (const [node, inner] of this.#isBounded ? this.#doubtful : []) {
      this.tags.expect(refined ?? schema, this.tags.reachedFrom(node, inner), this.place);
    }
    return refined ?? schema;
  }

  #refine(schema: JsonSchema, node: ts.Node, outer: Scope): Refined {
    const scope = { ...outer, depth: outer.depth + 1 };
    if (scope.depth > MAX_DEPTH || ++this.#steps > MAX_STEPS) {
      this.#doubtful.splice(0, Infinity, [this.root, scope.bindings]);
      return schema;
    }
    if (ts.isParenthesizedTypeNode(node) || ts.isOptionalTypeNode(node) || ts.isJSDocTypeExpression(node))
      return this.#refine(schema, node.type, scope);
    if (ts.isTypeOperatorNode(node) && node.operator === ts.SyntaxKind.ReadonlyKeyword)
      return this.#refine(schema, node.type, scope);
    if (ts.isNamedTupleMember(node)) return this.#annotated(this.#refine(schema, node.type, scope), node, scope);
    if (isReference(node)) return this.#reference(schema, node, scope);
    if (ts.isUnionTypeNode(node)) return this.#union(schema, node, scope);
    if (ts.isIntersectionTypeNode(node)) return eachAlternative(schema, (each) => this.#all(each, node.types, scope));
    if (ts.isArrayTypeNode(node)) return this.#array(schema, node.elementType, scope);
    if (ts.isTupleTypeNode(node))
      return this.#ofKind("array", schema, node, scope, (each) => this.#tuple(each, node, scope));
    if (ts.isTypeLiteralNode(node))
      return this.#ofKind("object", schema, node, scope, (each) => this.#members(each, node, node.members, scope));
    if (ts.isMappedTypeNode(node) && node.type && !node.nameType)
      return this.#ofKind("object", schema, node, scope, (each) => this.#mapped(each, node, scope));
    if (ts.isIndexedAccessTypeNode(node)) return this.#indexed(schema, node, scope);
    const declaration = ts.isTypeQueryNode(node) && this.checker.getSymbolAtLocation(node.exprName);
    const written = declaration && this.#writtenFor(declaration);
    return written ? this.#refine(schema, written, scope) : this.#opaque(schema, node, scope);
  }

  #writtenFor(symbol: ts.Symbol): ts.TypeNode | undefined {
    const { valueDeclaration } = unaliased(this.checker, symbol);
    const isVariable = valueDeclaration && !ts.isFunctionLike(valueDeclaration);
    return isVariable ? typeNodeOf(this.checker, valueDeclaration) : undefined;
  }

  /** A primitive, which has nothing in it, or a type that only the checker can work out. */
  #opaque(schema: JsonSchema, node: ts.Node, scope: Scope): Refined {
    if (!mayDescribe(this.checker, this.checker.getTypeAtLocation(node), schema)) return undefined;
    if (this.#isBounded) this.tags.expect(schema, this.tags.reachedFrom(node, scope.bindings), this.place);
    return schema;
  }

  /** For an item or a property. Outside a union, what does not match is left as it is. */
  #inner(schema: JsonSchema, node: ts.Node, scope: Scope): Refined {
    const refined = this.#refine(schema, node, { ...scope, isPart: false });
    if (refined || scope.isChoice) return refined;
    this.#doubtful.push([node, scope.bindings]);
    return schema;
  }

  #annotated(schema: Refined, declaration: ts.Node, { isMember, depth }: Scope): Refined {
    const isAlias = ts.isTypeAliasDeclaration(declaration);
    const mode = isMember || !isAlias ? "bounds" : depth === 1 ? "strict" : "lenient";
    return schema && this.tags.annotate(schema, jsDocOf(declaration), declaration, mode);
  }

  #reference(schema: JsonSchema, node: Reference, scope: Scope): Refined {
    const { checker } = this;
    const symbol = targetOf(checker, node);
    const declarations = symbol?.declarations ?? [];
    const [first] = node.typeArguments ?? [];
    if (symbol && symbol.flags & ts.SymbolFlags.TypeParameter) {
      const bound = scope.bindings.get(symbol);
      if (typeof bound === "object") return this.#refine(schema, bound.node, { ...scope, bindings: bound.bindings });
      if (bound !== undefined) return schema;
      this.#unbound++;
      const constraint = declarations.find(ts.isTypeParameterDeclaration)?.constraint;
      return (constraint && this.#refine(schema, constraint, { ...scope, isPart: true })) ?? schema;
    }
    if (first && declarations.some(isLibrary)) {
      if (/^(Readonly)?Array$/.test(symbol!.name)) return this.#array(schema, first, scope);
      if (TRANSPARENT.test(symbol!.name)) return this.#refine(schema, first, { ...scope, isPart: true });
    }
    const inside = (declaration: ts.Node): Scope => ({
      ...scope,
      bindings: bind(checker, declaration, node, scope.bindings),
    });
    const alias = declarations.find(ts.isTypeAliasDeclaration);
    if (alias?.type.kind === ts.SyntaxKind.IntrinsicKeyword) return this.#opaque(schema, node, scope);
    if (alias) return this.#annotated(this.#refine(schema, alias.type, inside(alias)), alias, scope);

    let refined: Refined = schema;
    const shapes = declarations.filter((each) => ts.isInterfaceDeclaration(each) || ts.isClassDeclaration(each));
    if (shapes.length === 0 || shapes.some(isLibrary)) refined = this.#opaque(schema, node, scope);
    else for (const shape of shapes) refined &&= this.#interface(refined, node, shape, inside(shape));
    for (const each of [...shapes, ...declarations.filter(ts.isEnumDeclaration)])
      refined = this.#annotated(refined, each, scope);
    return refined;
  }

  #interface(
    schema: JsonSchema,
    node: Reference,
    shape: ts.InterfaceDeclaration | ts.ClassDeclaration,
    scope: Scope,
  ): Refined {
    const bases = shape.heritageClauses?.find(({ token }) => token === ts.SyntaxKind.ExtendsKeyword)?.types ?? [];
    const isList = this.checker.isArrayLikeType(this.checker.getTypeAtLocation(node));
    return this.#ofKind(isList ? "array" : "object", schema, shape, scope, (each) => {
      const own = isList ? each : this.#members(each, node, shape.members, scope);
      return own && bases.length > 0 ? this.#all(own, bases, scope) : own;
    });
  }

  /** An intersection. A part that is of another kind is a brand. */
  #all(schema: JsonSchema, parts: readonly ts.Node[], scope: Scope): Refined {
    let refined: Refined;
    for (const part of parts) {
      const next = this.#refine(refined ?? schema, part, { ...scope, isPart: true });
      if (!next && scope.isChoice && schema.type === "object") return undefined;
      refined = next ?? refined;
    }
    return refined;
  }

  #union(schema: JsonSchema, node: ts.UnionTypeNode, scope: Scope): Refined {
    const present = node.types.filter((member) => !["null", "undefined"].includes(member.getText()));
    if (present.length === 1)
      return this.#refine(schema, present[0]!, scope) ?? (schema.type === "null" ? schema : undefined);
    return this.#isBounded ? this.#either(schema, present, node, scope) : schema;
  }

  /** The checker has merged `Small | Big` into one number, and `Email | ""` into one string. This parts them again. */
  #either(schema: JsonSchema, members: (ts.Node | Branch)[], node: ts.Node, outer: Scope): Refined {
    const scope = { ...outer, isChoice: true, isMember: true };
    const refined = eachAlternative(schema, (alternative) => {
      const unbound = this.#unbound;
      const all = members.flatMap<JsonSchema>(
        (member) =>
          (typeof member === "function" ? member(alternative) : this.#refine(alternative, member, scope)) ?? [],
      );
      const results = [...new Map(all.map((each) => [JSON.stringify(each), each])).values()];
      const isOpen = results.some((each) => same(each, alternative));
      if (results.length === 1 && isOpen) return alternative;
      if (results.length === 0 || isOpen || (results.length > 1 && alternative.type === "object")) {
        const isMatched = results.length > 0;
        if (this.#unbound === unbound && (isMatched || (!outer.isChoice && alternative.type !== "null")))
          this.#doubtful.push([node, scope.bindings]);
        return isMatched ? alternative : undefined;
      }
      for (const member of alternative.enum || "const" in alternative ? [] : members) {
        const written =
          typeof member === "function" ? "" : resolve(this.checker, { node: member, bindings: scope.bindings });
        if (typeof written !== "string")
          results.push(...literalsOf(this.checker.getTypeAtLocation(written.node), alternative));
      }
      return results.length === 1 ? results[0] : { anyOf: results };
    });
    if (!refined?.anyOf) return refined;
    const isBare = (each: JsonSchema): boolean => !!each.anyOf && Object.keys(each).length === 1;
    return { ...refined, anyOf: refined.anyOf.flatMap<JsonSchema>((each) => (isBare(each) ? each.anyOf! : each)) };
  }

  #ofKind(kind: "array" | "object", schema: JsonSchema, node: ts.Node, scope: Scope, refine: Branch): Refined {
    return eachAlternative(schema, (each) => {
      if (each.type) return kindOf(each) === kind ? refine(each) : undefined;
      // A recursive type has one definition for all its uses, which has the tags that they share.
      if (each.$ref) this.#doubtful.push([node, scope.bindings]);
      return each;
    });
  }

  #array(schema: JsonSchema, element: ts.Node, scope: Scope): Refined {
    return this.#ofKind("array", schema, element, scope, (each) => {
      if (each.prefixItems && scope.isChoice && !scope.isPart) return undefined;
      return withItems(
        each,
        itemsOf(each).map((item) => this.#inner(item, element, scope)),
      );
    });
  }

  #tuple(schema: JsonSchema, node: ts.TupleTypeNode, scope: Scope): Refined {
    const spread = (element: ts.Node): ts.Node | undefined =>
      ts.isRestTypeNode(element) || (ts.isNamedTupleMember(element) && element.dotDotDotToken)
        ? element.type
        : undefined;
    const { prefixItems = [], items } = schema;
    const fixed = [...node.elements, undefined].findIndex((element) => !element || spread(element));
    const rest = node.elements.slice(fixed);
    const isOther = prefixItems.length < fixed || (rest.length === 0 && itemsOf(schema).length > fixed);
    if (isOther && scope.isChoice && !scope.isPart) return undefined;
    const head = prefixItems.slice(0, fixed).map((item, n) => this.#inner(item, node.elements[n]!, scope));
    const tail: JsonSchema = { type: "array", prefixItems: prefixItems.slice(fixed), items };
    if (rest.length === 1 && !isOther) {
      const refined = this.#refine(tail, spread(rest[0]!)!, { ...scope, isPart: true });
      return refined && withItems(schema, [...head, ...itemsOf(refined)]);
    }
    // What has no fixed place is one of the elements from here on.
    const members = (isOther ? node.elements : rest).map((element): ts.Node | Branch => {
      const list = spread(element);
      const inList: Branch = (item) =>
        this.#refine({ type: "array", items: item }, list!, { ...scope, isChoice: true })?.items as Refined;
      return list ? inList : element;
    });
    const others = itemsOf(tail).map(
      (item) => (item.type || item.anyOf ? this.#either(item, members, node, scope) : item) ?? item,
    );
    return withItems(schema, [...head, ...others]);
  }

  /** Each property has the tags of its own declaration already. What is left is what the type's arguments bring. */
  #members(schema: JsonSchema, node: ts.Node, members: readonly ts.Node[], outer: Scope): Refined {
    if (!this.#isBounded) return schema;
    const { checker } = this;
    const type = checker.getTypeAtLocation(node);
    if (outer.isChoice && !outer.isPart && !mayHaveShape(checker, type, schema)) return undefined;
    const scope = { ...outer, isMember: true };
    const byName = new Map<string | undefined, ts.Node>();
    for (const member of members) {
      const { name } = member as ts.NamedDeclaration;
      if (ts.isIndexSignatureDeclaration(member)) byName.set(undefined, member);
      else if (name) byName.set(checker.getSymbolAtLocation(name)?.name ?? "", member);
    }
    const indexes = members.filter(ts.isIndexSignatureDeclaration);
    const isOneIndex = indexes.length === 1;
    if (indexes.length > 1) for (const index of indexes) this.#doubtful.push([index, scope.bindings]);
    const keyType = isOneIndex ? indexes[0]!.parameters[0]?.type : undefined;
    return withValues(keyType ? this.#withKeys(schema, keyType, scope) : schema, (value, key) => {
      const isIndexed = isOneIndex && (key === undefined || !type.getProperty(key));
      const member = isIndexed ? byName.get(undefined) : key === undefined ? undefined : byName.get(key);
      const written = member && typeNodeOf(checker, member);
      return written ? this.#annotated(this.#inner(value, written, scope), member, scope) : value;
    });
  }

  #mapped(schema: JsonSchema, node: ts.MappedTypeNode, scope: Scope): Refined {
    const { checker } = this;
    const constraint = node.typeParameter.constraint!;
    const keys = keysOf(checker, { node: constraint, bindings: scope.bindings });
    const parameter = checker.getSymbolAtLocation(node.typeParameter.name)!;
    const isOther = keys
      ? Object.keys(schema.properties ?? {}).some((key) => !keys.includes(key))
      : schema.additionalProperties === false;
    if (isOther && scope.isChoice && !scope.isPart && !ts.isTypeOperatorNode(constraint)) return undefined;
    const refined = withValues(schema, (value, key) => {
      if (keys && !keys.includes(key!)) return value;
      const bindings = new Map(scope.bindings).set(parameter, key ?? "[key]");
      return this.#inner(value, node.type!, { ...scope, bindings, isMember: key !== undefined || scope.isMember });
    });
    const isOpen = refined && !keys && this.#isBounded && !ts.isTypeOperatorNode(constraint);
    return isOpen ? this.#withKeys(refined, constraint, scope) : refined;
  }

  /** As in `Record<Code, number>`. Beside named properties, a bound on the keys would be one on their names too. */
  #withKeys(schema: JsonSchema, keyType: ts.Node, scope: Scope): JsonSchema {
    const anyName = (schema.propertyNames as Refined) ?? { type: "string" };
    const propertyNames = this.#inner(anyName, keyType, { ...scope, isMember: true, isChoice: false })!;
    if (same(propertyNames, anyName)) return schema;
    if (!schema.properties) return { ...schema, propertyNames };
    this.#doubtful.push([keyType, scope.bindings]);
    return schema;
  }

  /** `Order["n"]` is what the property `n` of an Order gets. */
  #indexed(schema: JsonSchema, node: ts.IndexedAccessTypeNode, outer: Scope): Refined {
    if (!this.#isBounded) return schema;
    const scope = { ...outer, isPart: true };
    const ofProperty = (key: string, value: JsonSchema): Refined =>
      this.#refine({ type: "object", properties: { [key]: value } }, node.objectType, scope)?.properties?.[key];
    const ofItem = (key: string, value: JsonSchema): Refined => {
      const prefixItems = /^\d{1,3}$/.test(key)
        ? [...Array.from({ length: Number(key) }, () => ({})), value]
        : undefined;
      const list = this.#refine(
        { type: "array", ...(prefixItems ? { prefixItems } : { items: value }) },
        node.objectType,
        scope,
      );
      return list && itemsOf(list).at(-1);
    };
    const keys = keysOf(this.checker, { node: node.indexType, bindings: scope.bindings });
    const isAny = [ts.SyntaxKind.NumberKeyword, ts.SyntaxKind.StringKeyword].includes(node.indexType.kind);
    if (!keys && !isAny) return this.#opaque(schema, node, outer);
    const branches = (keys ?? ["[key]"]).map(
      (key): Branch =>
        (value) =>
          ofProperty(key, value) ?? ofItem(key, value),
    );
    if (branches.length === 1) return branches[0]!(schema);
    scope.isChoice = true;
    return this.#either(schema, branches, node, outer);
  }
}
