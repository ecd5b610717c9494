// Checks each listed step against the output of the one before it. Nothing here exists at run time.
//
// For a step that does not fit, the expected type is that step with only the faulty option replaced. The compiler then
// reports that option, and its message includes the name of one of the interfaces below, or a sentence as a literal type.

import type { MessageInput, SwitchDefinition } from './define-message.ts'
import type { StepDefinition } from './define-step.ts'
import type { ChildInput, ChildOutput, DeepReadonly, IsUntyped, ItemType, NextInput, Routes } from './flow.ts'
import type { BuiltInStep, ListedStep } from './listed-steps.ts'

export interface StepThatAccepts<Input> {
  readonly kind: 'step'
  readonly '~input'?: (input: Input) => void
}

export interface PipelineThatAccepts<Input> {
  readonly kind: 'pipeline'
  readonly '~input'?: (input: Input) => void
}

export interface PipelineThatAcceptsItsOwnOutput<Output> extends PipelineThatAccepts<Output> {}

type ReplaceOptions<S, Options> = { [Key in keyof S]: Key extends keyof Options ? Options[Key] : S[Key] }
type ExpectedChild<Input, Child> = [Input] extends [ChildInput<Child>] ? Child : PipelineThatAccepts<Input>
type ExpectedChildren<Input, Children> = { [Name in keyof Children]: ExpectedChild<Input, Children[Name]> }

/** Whether `T` has the field `Field` of type `Value`. True if the compiler does not know the field's name. */
type HasField<T, Field extends string, Value> = string extends Field
  ? true
  : [T] extends [Record<Field, Value>]
    ? true
    : false

type ExpectedWait<S, Value> = S extends { equals: unknown }
  ? ReplaceOptions<S, { equals: DeepReadonly<Value> }>
  : true extends Value
    ? S
    : S & { equals: Value }

/** The input may be a union whose members go to different routes, so each member must fit only one route. */
type ExpectedRoutes<Current, S, Field extends string, Map> = true extends
  HasField<Current, Field, unknown> | (S extends { defaultPipeline: {} } ? true : false)
  ? [Current] extends [ChildInput<Routes<S>>]
    ? S
    : ReplaceOptions<S, { map: ExpectedChildren<Current, Map> }>
  : ReplaceOptions<S, { field: `${Field} is not a field of the step's input` }>

type ExpectedParallel<Current, S, Child, Over extends string> =
  HasField<Current, Over, readonly unknown[]> extends true
    ? ReplaceOptions<S, { pipeline: ExpectedChild<ItemType<Current, Over>, Child> }>
    : ReplaceOptions<S, { over: `${Over} is not an array field of the step's input` }>

type ExpectedBranches<Current, S, Branches> = [Current] extends [string | number | boolean | null | readonly unknown[]]
  ? ReplaceOptions<S, { stepType: 'util/branches needs an object as its input' }>
  : ReplaceOptions<S, { branches: ExpectedChildren<Current, Branches> }>

/** The type of `Field` in the members of the union `T` that have it. */
type FieldType<T, Field> = T extends unknown ? (Field extends keyof T ? NonNullable<T[Field]> : never) : never

/** An absent or null field ends a loop, so it may be optional, or present in only some members of `Output`. */
type IsLoopCondition<Output, Field> = unknown extends Output
  ? true
  : string extends Field
    ? true
    : [FieldType<Output, Field>] extends [never]
      ? false
      : [FieldType<Output, Field>] extends [boolean]
        ? true
        : false

/** The members of `Output` after which there may be another iteration. */
type RepeatedOutput<Output, Field> = Output extends unknown
  ? string extends Field
    ? Output
    : true extends FieldType<Output, Field>
      ? Output
      : never
  : never

type ExpectedLoop<Current, S, Child, Field extends string, Output = ChildOutput<Current, Child>> = [Current] extends [
  ChildInput<Child>,
]
  ? IsLoopCondition<Output, Field> extends false
    ? ReplaceOptions<S, { while: `${Field} is not a boolean field of the pipeline's output` }>
    : IsUntyped<Output> extends true
      ? S
      : [RepeatedOutput<Output, Field>] extends [ChildInput<Child>]
        ? S
        : ReplaceOptions<S, { pipeline: PipelineThatAcceptsItsOwnOutput<RepeatedOutput<Output, Field>> }>
  : ReplaceOptions<S, { pipeline: PipelineThatAccepts<Current> }>

type ExpectedBuiltIn<Current, S> = S extends { stepType: 'util/wait'; switch: infer Switch extends SwitchDefinition }
  ? ExpectedWait<S, MessageInput<Switch>>
  : S extends { stepType: 'util/loop'; pipeline: infer Child; while: infer Field extends string }
    ? ExpectedLoop<Current, S, Child, Field>
    : IsUntyped<Current> extends true
      ? S
      : S extends { stepType: 'util/child-pipeline'; pipeline: infer Child }
        ? ReplaceOptions<S, { pipeline: ExpectedChild<Current, Child> }>
        : S extends { stepType: 'util/child-pipeline'; field: infer Field extends string; map: infer Map }
          ? ExpectedRoutes<Current, S, Field, Map>
          : S extends { stepType: 'util/parallel'; pipeline: infer Child; over: infer Over extends string }
            ? ExpectedParallel<Current, S, Child, Over>
            : S extends { stepType: 'util/branches'; branches: infer Branches }
              ? ExpectedBranches<Current, S, Branches>
              : S

type ExpectedStep<Current, S> = S extends StepDefinition
  ? StepThatAccepts<Current>
  : S extends { stepType: infer Type extends BuiltInStep['stepType'] }
    ? S extends BuiltInStep
      ? ExpectedBuiltIn<Current, S>
      : Extract<BuiltInStep, { stepType: Type }>
    : ListedStep

type ExpectedSteps<Current, Steps, Done extends readonly unknown[] = []> = Steps extends readonly [
  infer First,
  ...infer Rest,
]
  ? ExpectedSteps<NextInput<Current, First>, Rest, [...Done, ExpectedStep<Current, First>]>
  : Steps extends readonly []
    ? readonly [...Done]
    : readonly [...Done, ...ListedStep[]]

/** `Steps` if each accepts the previous output, or else the list that was expected, so that the error is on the mismatched step. */
export type CheckedSteps<Input, Steps> = [Steps] extends [ExpectedSteps<Input, Steps>]
  ? Steps
  : NoInfer<ExpectedSteps<Input, Steps>>
