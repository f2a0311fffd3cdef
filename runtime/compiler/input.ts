// How a function's parameters become one JSON object, and how that object becomes its arguments again.
import ts from "typescript";
import type { Argument } from "../guest/protocol.ts";
import type { JsonSchema } from "../json/schema.ts";
import { bind, type Bindings, isReference, targetOf } from "./bindings.ts";
import { parameterDoc } from "./comments.ts";
import { diagnose, Refusal } from "./diagnostics.ts";
import { literalValue } from "./jsdoc.ts";
import { PLATFORM } from "./program.ts";
import { mayBeAbsent, type TypePlace, type SchemaBuilder } from "./schema.ts";
import { membersOf } from "./shapes.ts";
import { ignored } from "./tag-warnings.ts";

interface Parameter {
  name: string;
  type: ts.Type;
  optional: boolean;
  rest: boolean;
  /** Absent when the function's type was computed, as by a generic wrapper. */
  declaration?: ts.ParameterDeclaration;
}

function parametersOf(checker: ts.TypeChecker, signature: ts.Signature): Parameter[] {
  return signature.parameters.flatMap((symbol): Parameter[] => {
    const type = checker.getTypeOfSymbol(symbol);
    const node = symbol.valueDeclaration;
    const declaration = node && ts.isParameter(node) ? node : undefined;
    const rest = !!declaration?.dotDotDotToken;
    const labels =
      rest && checker.isTupleType(type) && (type as ts.TupleTypeReference).target.labeledElementDeclarations;
    // `(...args: A)` from a wrapper stands for the wrapped function's own parameters.
    if (labels && labels.every((label) => label !== undefined)) {
      const { elementFlags } = (type as ts.TupleTypeReference).target;
      return checker.getTypeArguments(type as ts.TypeReference).map((item, index) => ({
        name: labels[index]!.name.getText(),
        type: elementFlags[index]! & ts.ElementFlags.Rest ? checker.getTypeAtLocation(labels[index]!) : item,
        optional: !(elementFlags[index]! & ts.ElementFlags.Required) || mayBeAbsent(item),
        rest: !!(elementFlags[index]! & ts.ElementFlags.Rest),
        declaration: ts.isParameter(labels[index]!) ? labels[index] : undefined,
      }));
    }
    const mayBeEmpty = rest && !(checker.isTupleType(type) && (type as ts.TupleTypeReference).target.minLength > 0);
    const optional = mayBeEmpty || mayBeAbsent(type) || !!(declaration?.initializer ?? declaration?.questionToken);
    return [{ name: symbol.name, type, optional, rest, declaration }];
  });
}

/** `Context` itself, or a type made of its members, such as `Pick<Context, "kv">`. */
function isContext(checker: ts.TypeChecker, type: ts.Type): boolean {
  const fromContext = ({ parent }: ts.Declaration): boolean =>
    ts.isInterfaceDeclaration(parent) && parent.name.text === "Context" && parent.getSourceFile().fileName === PLATFORM;
  const properties = checker.getNonNullableType(type).getProperties();
  const own = properties.filter((property) => property.declarations?.some(fromContext));
  return own.length > 0 && (own.length === properties.length || own.some(({ name }) => name === "callId"));
}

function hasNamedProperties(checker: ts.TypeChecker, type: ts.Type): boolean {
  const members = membersOf(checker.getBaseConstraintOfType(type) ?? type).filter((member) => !mayBeAbsent(member));
  const isObject = (member: ts.Type): boolean =>
    member.isIntersection() ? member.types.every(isObject) : !!(member.flags & ts.TypeFlags.Object);
  return (
    members.length > 0 &&
    members.every((member) => {
      if (!isObject(member) || checker.isArrayLikeType(member)) return false;
      const open = checker.getIndexInfosOfType(member).some((index) => !(index.type.flags & ts.TypeFlags.Never));
      return member.getProperties().length > 0 || !open;
    })
  );
}

/** For `const f: Handler<Count> = ...`, what the type parameters of `Handler` stand for. */
function bindingsOf(checker: ts.TypeChecker, owners: ts.Node[]): Bindings | undefined {
  const reference = owners.find(ts.isVariableDeclaration)?.type;
  if (!reference || !isReference(reference)) return undefined;
  const [declaration] = targetOf(checker, reference)?.declarations ?? [];
  return declaration && bind(checker, declaration, reference, new Map());
}

/** What gives a tool its parameters' types where it does not declare them itself: a wrapper's arguments, or an annotation. */
function sourcesOf(node: ts.Node | undefined): ts.Node[] {
  if (node && ts.isVariableDeclaration(node)) return sourcesOf(node.type ?? node.initializer);
  if (node && ts.isCallExpression(node)) {
    const parametersOrSelf = (argument: ts.Node): readonly ts.Node[] =>
      ts.isFunctionLike(argument) ? argument.parameters : [argument];
    return [...(node.typeArguments ?? []), ...node.arguments.flatMap(parametersOrSelf)];
  }
  return node && isReference(node) ? [...(node.typeArguments ?? [])] : [];
}

class InputBuilder {
  readonly #described: JsonSchema[] = [];

  constructor(
    private readonly checker: ts.TypeChecker,
    private readonly schemas: SchemaBuilder,
    /** The function's declarations, which carry the `@param` tags. */
    private readonly owners: [ts.Node, ...ts.Node[]],
  ) {}

  /** The schema of an object parameter, with the defaults of its destructuring and `@param input.name` texts. */
  object({ name, type, declaration }: Parameter): JsonSchema {
    const pattern = declaration && ts.isObjectBindingPattern(declaration.name) ? declaration.name : undefined;
    const place = { path: pattern ? "input" : name, node: declaration ?? this.owners[0] };
    const schema = this.#withParameterTags(this.schemas.dereference(this.#declared(type, place, declaration)), name);
    if (!schema.properties) return schema;
    const properties = Object.entries(schema.properties).map(([key, property]): [string, JsonSchema] => {
      const element = pattern?.elements.find((each) => (each.propertyName ?? each.name).getText() === key);
      return [key, this.#complete(property, [`${place.path}.${key}`, key], element?.initializer)];
    });
    return { ...schema, properties: Object.fromEntries(properties) };
  }

  property({ name, type, declaration }: Parameter): JsonSchema {
    const schema = this.#declared(type, { path: name, node: declaration ?? this.owners[0] }, declaration);
    return this.#complete(schema, [name], declaration?.initializer);
  }

  #declared(type: ts.Type, place: TypePlace, declaration: ts.Node | undefined): JsonSchema {
    const { checker, schemas, owners } = this;
    const schema = schemas.ofDeclared(type, place, declaration, bindingsOf(checker, owners));
    this.#described.push(schema);
    return schema;
  }

  /** Has a warning given for the tags that came by way of a generic wrapper or an overload, and are in none of the parameters. */
  checkWrapper(parameters: Parameter[]): void {
    const { checker, schemas, owners } = this;
    const isGeneric = ({ declaration, type }: Parameter): boolean =>
      !declaration?.type ||
      checker.getNonNullableType(checker.getTypeAtLocation(declaration.type)) !== checker.getNonNullableType(type);
    const sources = parameters.some(isGeneric) ? owners.flatMap(sourcesOf) : [];
    const overloads = owners.flatMap((node) => (ts.isFunctionDeclaration(node) && !node.body ? node.parameters : []));
    const tags = [...sources, ...overloads].flatMap((source) => schemas.tags.reachedFrom(source));
    schemas.tags.expect({ anyOf: this.#described }, tags, owners[0]);
  }

  #withParameterTags(schema: JsonSchema, name: string): JsonSchema {
    const doc = schema.properties?.[name] ? undefined : parameterDoc(this.owners, name);
    return doc ? this.schemas.tags.annotate(schema, doc, this.owners[0], "bounds") : schema;
  }

  #complete(schema: JsonSchema, tagNames: string[], initializer?: ts.Expression): JsonSchema {
    const doc = tagNames.map((name) => parameterDoc(this.owners, name)).find(Boolean);
    const value = initializer && literalValue(this.checker, initializer);
    return {
      ...(doc ? this.schemas.tags.annotate(schema, doc, this.owners[0]) : schema),
      ...(value !== undefined && { default: value }),
    };
  }
}

/** An optional parameter is left out by sending none of its properties. */
function orEmpty({ required, anyOf, ...schema }: JsonSchema): JsonSchema {
  const alternatives = anyOf ?? (required && [{ required }]);
  return alternatives ? { ...schema, anyOf: [...alternatives, { maxProperties: 0 }] } : schema;
}

export function describeInput(
  checker: ts.TypeChecker,
  schemas: SchemaBuilder,
  signature: ts.Signature,
  owners: [ts.Node, ...ts.Node[]],
): { inputSchema: JsonSchema; arguments: Argument[] } {
  const builder = new InputBuilder(checker, schemas, owners);
  const parameters = parametersOf(checker, signature);
  const inputs = parameters.filter(({ type }) => !isContext(checker, type));
  const plan = (of: (parameter: Parameter) => Argument): Argument[] =>
    parameters.map((parameter) => (inputs.includes(parameter) ? of(parameter) : { from: "context" }));

  const [only] = inputs;
  if (only && inputs.length === 1 && !only.rest && hasNamedProperties(checker, only.type)) {
    const schema = builder.object(only);
    builder.checkWrapper(inputs);
    return {
      inputSchema: schemas.finish({ type: "object", ...(only.optional ? orEmpty(schema) : schema) }),
      arguments: plan(() => ({ from: "input", optional: only.optional && usesFallback(only, schema) })),
    };
  }

  const properties = new Map<string, JsonSchema>();
  const required: string[] = [];
  const dependentRequired: [string, string[]][] = [];
  const refuse = ({ declaration }: Parameter, message: string, hint: string): Refusal =>
    new Refusal(declaration ?? owners[0], { code: "invalid_parameter", message, hint });
  const add = (parameter: Parameter, name: string, schema: JsonSchema): void => {
    if (properties.has(name))
      throw refuse(parameter, `Two parameters are both called "${name}" in the input.`, "Rename one.");
    properties.set(name, schema);
  };
  const plans = plan((parameter) => {
    const { name, declaration, optional, rest } = parameter;
    if (!declaration || ts.isIdentifier(declaration.name)) {
      add(parameter, name, builder.property(parameter));
      if (!optional) required.push(name);
      return { from: rest ? "rest" : "property", name };
    }
    const schema = ts.isObjectBindingPattern(declaration.name) ? builder.object(parameter) : {};
    if (!schema.properties || schema.additionalProperties !== false) {
      throw refuse(
        parameter,
        "This parameter has no name to go by in the input.",
        "Name it, and destructure it in the body.",
      );
    }
    for (const tag of ["minProperties", "maxProperties"].filter((each) => each in schema)) {
      const message = `@${tag} is not enforced here, since these properties join the other parameters.`;
      const hint = "Name the parameter, and destructure it in the body.";
      schemas.tags.warnings.add(diagnose(declaration, ignored({ message, hint })));
    }
    const names = Object.keys(schema.properties);
    for (const [key, property] of Object.entries(schema.properties)) add(parameter, key, property);
    const needed = schema.required ?? [];
    if (!optional) required.push(...needed);
    else if (needed.length > 0) dependentRequired.push(...names.map((key): [string, string[]] => [key, needed]));
    return { from: "properties", names, optional };
  });
  builder.checkWrapper(inputs);
  return {
    inputSchema: schemas.finish({
      type: "object",
      properties: Object.fromEntries(properties),
      ...(required.length > 0 && { required }),
      ...(dependentRequired.length > 0 && { dependentRequired: Object.fromEntries(dependentRequired) }),
      additionalProperties: false,
    }),
    arguments: plans,
  };
}

/** Whether `{}` should leave the parameter undefined: to get its default, or because `{}` is not of its type. */
function usesFallback({ declaration }: Parameter, schema: JsonSchema): boolean {
  return !!(declaration?.initializer ?? schema.required ?? schema.anyOf);
}
