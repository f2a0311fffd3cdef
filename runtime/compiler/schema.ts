// TypeScript types as JSON Schemas. An input must be plain JSON; an output is whatever JSON.stringify makes of it.
import ts from "typescript";
import { LIMITS } from "../../capabilities/limits.ts";
import type { JsonSchema } from "../json/schema.ts";
import { type Bindings, typeNodeOf } from "./bindings.ts";
import { jsDocOf } from "./comments.ts";
import { Refusal } from "./diagnostics.ts";
import type { Tags } from "./jsdoc.ts";
import { ENFORCED, fits } from "./keywords.ts";
import { isLibrary, isNodeLibrary, PLATFORM } from "./program.ts";
import { ABSENT, mayDescribe, membersOf } from "./shapes.ts";
import { cureFor } from "./uncarried.ts";
import { WrittenType } from "./written.ts";

const { TypeFlags } = ts;
const NUMBER_PATTERN = "[+-]?(?:\\d+\\.?\\d*|\\.\\d+)(?:[eE][+-]?\\d+)?";

/** Where a type is used: `path` names it in a message, and `node` is where that message points. */
export interface TypePlace {
  path: string;
  node: ts.Node;
}

export function mayBeAbsent(type: ts.Type): boolean {
  return membersOf(type).some((member) => member.flags & ABSENT);
}

function patternOf(type: ts.Type): string {
  if (type.flags & TypeFlags.TemplateLiteral) {
    const { texts, types } = type as ts.TemplateLiteralType;
    const escape = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
    return texts.map((text, index) => escape(text) + (types[index] ? patternOf(types[index]) : "")).join("");
  }
  if (type.flags & TypeFlags.Number) return NUMBER_PATTERN;
  if (type.flags & TypeFlags.BigInt) return "-?\\d+";
  const mapping = type.flags & TypeFlags.StringMapping ? type.symbol.name : "";
  return mapping === "Uppercase" ? "\\P{Ll}*" : mapping === "Lowercase" ? "\\P{Lu}*" : "[\\s\\S]*";
}

function unionOf(members: JsonSchema[]): JsonSchema {
  const values = new Set(members.filter((member) => "const" in member).map((member) => member.const));
  const others = members.filter((member) => !("const" in member));
  if (values.has(true) && values.has(false)) {
    values.delete(true);
    values.delete(false);
    others.unshift({ type: "boolean" });
  }
  const literals = [...Map.groupBy(values, (value) => typeof value)].map(([type, group]): JsonSchema =>
    group.length === 1 ? { type, const: group[0] } : { type, enum: group },
  );
  const distinct = [...new Map([...literals, ...others].map((each) => [JSON.stringify(each), each])).values()];
  distinct.sort((a, b) => Number(a.type === "null") - Number(b.type === "null"));
  return distinct.length === 1 ? distinct[0]! : distinct.length === 0 ? { not: {} } : { anyOf: distinct };
}

/** Builds the schemas of one tool's input or output, which share their `$defs`. */
export class SchemaBuilder {
  readonly #open = new Set<ts.Type>();
  readonly #names = new Map<ts.Type, string>();
  readonly #definitions: Record<string, JsonSchema> = {};

  constructor(
    private readonly checker: ts.TypeChecker,
    private readonly direction: "input" | "output",
    /** Counts schema nodes over the whole extension. */
    private readonly budget: { nodes: number },
    readonly tags: Tags,
  ) {
    if (direction === "input") tags.definitions = this.#definitions;
  }

  /** `root` with the definitions that it refers to. A reference at the top is spelt out: clients look for `type`. */
  finish(root: JsonSchema): JsonSchema {
    if (this.#names.size === 0) return root;
    return { ...this.dereference(root), $defs: this.#definitions };
  }

  dereference({ $ref, ...rest }: JsonSchema): JsonSchema {
    return { ...($ref && this.#definitions[$ref.slice("#/$defs/".length)]), ...rest };
  }

  /** The schema of a declared property or parameter, with what its comment and its type's comments say. */
  ofDeclared(type: ts.Type, place: TypePlace, declaration: ts.Node | undefined, bindings?: Bindings): JsonSchema {
    const { checker, tags } = this;
    const schema = this.of(type, place);
    if (!declaration || declaration.getSourceFile().fileName === PLATFORM) return schema;
    const doc = jsDocOf(declaration);
    // Nothing enforces a result's bounds, so its schema must not claim them.
    if (this.direction === "output") return doc.description ? { ...schema, description: doc.description } : schema;
    const written = typeNodeOf(checker, declaration);
    // A mapped type can keep a property and give it another type, for which its tags were never meant.
    if (
      written &&
      written.parent === declaration &&
      !ts.isParameter(declaration) &&
      !mayDescribe(checker, checker.getTypeAtLocation(written), schema)
    ) {
      const kept = doc.tags.filter(({ name }) => !ENFORCED.has(name) || fits(schema, name));
      return tags.annotate(schema, { ...doc, tags: kept }, declaration);
    }
    if (!written)
      tags.expect(
        schema,
        tags.reachedFrom(declaration).filter(({ holder }) => holder !== declaration),
        place.node,
      );
    const refined = written ? new WrittenType(checker, tags, written, place.node).applyTo(schema, bindings) : schema;
    return tags.annotate(refined, doc, declaration, ts.isIndexSignatureDeclaration(declaration) ? "lenient" : "strict");
  }

  /** A recursive alias's definition, with the tags of the aliases in it. */
  #ofDefinition(type: ts.Type, schema: JsonSchema, place: TypePlace): JsonSchema {
    const alias = this.direction === "input" && type.aliasSymbol?.declarations?.find(ts.isTypeAliasDeclaration);
    return alias ? new WrittenType(this.checker, this.tags, alias.type, place.node).applyTo(schema) : schema;
  }

  of(type: ts.Type, place: TypePlace): JsonSchema {
    if (++this.budget.nodes > LIMITS.schemaNodes || this.#open.size > LIMITS.schemaDepth) {
      throw new Refusal(place.node, {
        code: "too_complex",
        message: `The type of ${place.path.slice(0, 80)} makes a schema that is too large or too deep.`,
        hint: "Use a simpler type, or `unknown` for the deep part.",
      });
    }
    const plain = this.#primitive(type, place);
    if (plain) return plain;
    if (this.#open.has(type) && !this.#names.has(type)) {
      const name = (type.aliasSymbol ?? type.getSymbol())?.name.replace(/^__.*|\W/g, "") || "Type";
      const taken = [...this.#names.values()].includes(name);
      this.#names.set(type, taken ? `${name}${this.#names.size}` : name);
    }
    if (!this.#names.has(type)) {
      this.#open.add(type);
      const schema = this.#composite(type, place);
      this.#open.delete(type);
      const name = this.#names.get(type);
      if (name === undefined) return schema;
      this.#definitions[name] = this.#ofDefinition(type, schema, place);
    }
    return { $ref: `#/$defs/${this.#names.get(type)}` };
  }

  #refuse(type: ts.Type, { path, node }: TypePlace, hint: string): Refusal {
    const named = `${path} has the type ${this.checker.typeToString(type)}`;
    return this.direction === "input"
      ? new Refusal(node, { code: "input_not_json", message: `${named}, which JSON cannot carry.`, hint })
      : new Refusal(node, { code: "result_not_json", message: `${named}, which JSON would lose.`, hint });
  }

  #primitive(type: ts.Type, place: TypePlace): JsonSchema | undefined {
    const { flags } = type;
    if (flags & (TypeFlags.Any | TypeFlags.Unknown)) return {};
    if (flags & TypeFlags.Never) return { not: {} };
    if (flags & (TypeFlags.Null | ABSENT)) return { type: "null" };
    if (type.isStringLiteral() || type.isNumberLiteral()) return { type: typeof type.value, const: type.value };
    if (flags & TypeFlags.BooleanLiteral) return { type: "boolean", const: this.checker.typeToString(type) === "true" };
    if (flags & TypeFlags.String) return { type: "string" };
    if (flags & (TypeFlags.TemplateLiteral | TypeFlags.StringMapping))
      return { type: "string", pattern: `^${patternOf(type)}$` };
    if (flags & (TypeFlags.Number | TypeFlags.Enum) && !type.isUnion()) return { type: "number" };
    if (flags & TypeFlags.NonPrimitive) return this.direction === "input" ? { type: "object" } : {};
    if (flags & TypeFlags.BigIntLike) throw this.#refuse(type, place, "Use a string of digits, or a number.");
    if (flags & TypeFlags.ESSymbolLike) throw this.#refuse(type, place, "Use a string.");
    return undefined;
  }

  #composite(type: ts.Type, place: TypePlace): JsonSchema {
    const { checker } = this;
    if (type.isUnion()) {
      // In a list, a result's `undefined` becomes null. As a property it is left out, and `#object` has removed it.
      const members = type.types.filter(
        (member) => this.direction === "output" || !(member.flags & (ABSENT | TypeFlags.ESSymbol)),
      );
      return unionOf(members.map((member) => this.of(member, place)));
    }
    if (type.flags & TypeFlags.Instantiable) {
      const constraint = checker.getBaseConstraintOfType(type);
      const schema = constraint && constraint !== type ? this.of(constraint, place) : {};
      // `T extends { id: string }` is anything with an id.
      return schema.additionalProperties === false ? { ...schema, additionalProperties: true } : schema;
    }
    if (type.isIntersection()) {
      // A brand, as in `string & { __brand: "id" }`, exists only for the checker.
      const carrier = type.types.find(
        (part) =>
          !(part.flags & (TypeFlags.Object | TypeFlags.Instantiable | TypeFlags.NonPrimitive)) ||
          checker.isArrayType(part),
      );
      if (carrier) return this.of(carrier, place);
    }
    if (checker.isTupleType(type)) return this.#tuple(type as ts.TupleTypeReference, place);
    const item = checker.isArrayLikeType(type) && type.getNumberIndexType();
    if (item) return { type: "array", items: this.of(item, { ...place, path: `${place.path}[]` }) };
    if (type.getCallSignatures().length + type.getConstructSignatures().length > 0) {
      throw this.#refuse(
        type,
        place,
        "A function cannot be sent. Use data, such as a union of names, to choose a behaviour.",
      );
    }
    return this.#special(type, place) ?? this.#object(type, place);
  }

  /** Built-in classes, and whatever has a `toJSON`. */
  #special(type: ts.Type, place: TypePlace): JsonSchema | undefined {
    const symbol = type.getSymbol();
    const builtIn = symbol?.declarations?.some((each) => isLibrary(each) || isNodeLibrary(each)) ? symbol.name : "";
    const toJson = this.direction === "output" && type.getProperty("toJSON");
    const [signature] = toJson ? this.checker.getTypeOfSymbol(toJson).getCallSignatures() : [];
    if (signature)
      return builtIn === "Date" ? { type: "string", format: "date-time" } : this.of(signature.getReturnType(), place);
    const cure = cureFor(builtIn, this.direction);
    if (cure) throw this.#refuse(type, place, cure);
    if (this.direction === "output" && builtIn === "Error")
      throw this.#refuse(type, place, "Return error.message, or throw it.");
    if (builtIn === "Object") return {};
    return this.direction === "output" && /^(Ui|I)nt\d|^Float\d/.test(builtIn) ? { type: "object" } : undefined;
  }

  #tuple(type: ts.TupleTypeReference, place: TypePlace): JsonSchema {
    const { elementFlags, minLength, fixedLength } = type.target;
    const items = this.checker
      .getTypeArguments(type)
      .slice(0, elementFlags.length)
      .map((item, index) => this.of(item, { ...place, path: `${place.path}[${index}]` }));
    return {
      type: "array",
      ...(fixedLength > 0 && { prefixItems: items.slice(0, fixedLength) }),
      minItems: minLength,
      ...(fixedLength < items.length ? { items: unionOf(items.slice(fixedLength)) } : { maxItems: fixedLength }),
    };
  }

  /** Whether JSON.stringify passes over this member: methods and accessors of a class live on its prototype. */
  #isUnwritten(property: ts.Symbol, type: ts.Type): boolean {
    const declaration = property.valueDeclaration;
    if (property.flags & ts.SymbolFlags.Accessor && !(declaration && ts.isObjectLiteralExpression(declaration.parent)))
      return true;
    if (declaration && ts.getCombinedModifierFlags(declaration) & ts.ModifierFlags.NonPublicAccessibilityModifier)
      return true;
    return membersOf(type).some((member) => member.getCallSignatures().length > 0) || !!(type.flags & ABSENT);
  }

  #object(type: ts.Type, place: TypePlace): JsonSchema {
    const { checker, direction } = this;
    const properties: [string, JsonSchema][] = [];
    const required: string[] = [];
    for (const property of checker.getPropertiesOfType(type)) {
      const { name } = property;
      const declared = checker.getTypeOfSymbol(property);
      const hidden = /^__[@#]/.test(property.escapedName as string);
      if (direction === "output" ? hidden || this.#isUnwritten(property, declared) : declared.flags & ABSENT) continue;
      if (hidden || property.flags & ts.SymbolFlags.Method) {
        throw this.#refuse(
          type,
          place,
          "It has methods or private members. Use an interface that holds only its data.",
        );
      }
      const declaration = property.valueDeclaration ?? property.declarations?.[0];
      const own = direction === "input" && declaration && !declaration.getSourceFile().isDeclarationFile;
      const inner = { path: `${place.path}.${name}`, node: own ? declaration : place.node };
      const nullable = membersOf(declared).some((member) => member.flags & TypeFlags.Null);
      const present = mayBeAbsent(declared) && !nullable ? checker.getNonNullableType(declared) : declared;
      properties.push([name, this.ofDeclared(present, inner, declaration)]);
      const open = direction === "output" && declared.flags & (TypeFlags.Any | TypeFlags.Unknown);
      if (!(property.flags & ts.SymbolFlags.Optional) && !mayBeAbsent(declared) && !open) required.push(name);
    }

    const schema: JsonSchema = { type: "object", properties: Object.fromEntries(properties) };
    if (required.length > 0) schema.required = required;
    if (direction === "input") schema.additionalProperties = false;
    for (const { keyType, type: valueType, declaration } of checker.getIndexInfosOfType(type)) {
      if (keyType.flags & TypeFlags.ESSymbolLike) continue;
      const inner = { ...place, path: `${place.path}[key]` };
      const value = this.ofDeclared(valueType, inner, direction === "input" ? declaration : undefined);
      if (keyType.flags & TypeFlags.String || keyType.isIntersection()) schema.additionalProperties = value;
      else schema.patternProperties = { ...schema.patternProperties, [`^${patternOf(keyType)}$`]: value };
      if (properties.length === 0) delete schema.properties;
    }
    return schema;
  }
}
