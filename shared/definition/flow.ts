// Follows the type of a value along a list of steps. Nothing here exists at run time.

import type { FinalStatus } from '../model/views.ts'
import type { StepDefinition } from './define-step.ts'
import type { Untyped } from './step.ts'

export type IsUntyped<T> = 0 extends 1 & T ? true : false
type Json = string | number | boolean | null | undefined | readonly Json[] | { readonly [key: string]: Json }

/** A value after a JSON round trip: a Date is a string, and a bigint that fits a double is a number. */
export type Stored<T> = unknown extends T
  ? T
  : T extends Json
    ? T
    : T extends bigint
      ? number | bigint
      : T extends { toJSON(): infer Encoded }
        ? Encoded
        : { [Key in keyof T]: Stored<T[Key]> }

/** Accepts a `T` that was inferred as `const`, which makes its arrays readonly. */
export type DeepReadonly<T> = T extends object ? { readonly [Key in keyof T]: DeepReadonly<T[Key]> } : T

/** What the next step gets from one that was given `Input` and succeeded with `Output`. */
export type Passed<Input, Output> = unknown extends Output ? Output : Output extends undefined ? Input : Stored<Output>

/** What a step made by `defineStep` outputs, for use as the input of the next. */
export type StepOutput<S> = S extends StepDefinition<infer Input, infer Output> ? Passed<Input, Output> : never

type PassThroughStep = { stepType: 'util/delay' | 'util/wait' }
export type Routes<S> =
  (S extends { map: infer Map } ? Map[keyof Map] : never) | (S extends { defaultPipeline: infer P } ? P : never)

/** A child's schema replaces the type that it is given. A child that is only named is opaque to the compiler. */
export type ChildOutput<Current, Child> = Child extends {
  kind: 'pipeline'
  '~types'?: { output: infer Output }
  '~steps'?: infer Steps
}
  ? Steps extends readonly unknown[]
    ? FinalOutput<Current, Steps>
    : Output
  : Untyped
export type ChildInput<Child> = Child extends { kind: 'pipeline'; '~types'?: { input: infer Input } }
  ? IsUntyped<Input> extends true
    ? unknown
    : Input
  : unknown

type ItemResult<Data, S> = { txId: string; status: FinalStatus } & (S extends { collect: true }
  ? { data: Data | null }
  : unknown)
export type ItemType<Current, Over> = Over extends keyof Current
  ? Current[Over] extends readonly (infer Item)[]
    ? Item
    : Untyped
  : Untyped
type Flat<T> = { [Key in keyof T]: T[Key] } & {}

type ParallelOutput<Current, S, Child, Over extends string> =
  IsUntyped<Current> extends true
    ? Untyped
    : Current extends unknown
      ? Flat<
          Omit<Current, Over | 'results'> & { results: ItemResult<ChildOutput<ItemType<Current, Over>, Child>, S>[] }
        >
      : never

type BranchesOutput<Current, Branches> =
  IsUntyped<Current> extends true
    ? Untyped
    : Current extends unknown
      ? Flat<
          Omit<Current, keyof Branches> & { -readonly [Name in keyof Branches]: ChildOutput<Current, Branches[Name]> }
        >
      : never

/** The intersection of the inputs of all `Branches`. */
type BranchesInput<Branches> = {
  [Name in keyof Branches]: (input: ChildInput<Branches[Name]>) => void
}[keyof Branches] extends (input: infer Input) => void
  ? Input
  : unknown

/** The output of the listed step `S`, given the input `Current`. */
export type NextInput<Current, S> =
  S extends StepDefinition<Untyped, infer Output>
    ? Passed<Current, Output>
    : S extends PassThroughStep
      ? Current
      : S extends { stepType: 'util/parallel'; pipeline: infer Child; over: infer Over extends string }
        ? ParallelOutput<Current, S, Child, Over>
        : S extends { stepType: 'util/child-pipeline' | 'util/loop' }
          ? ChildOutput<Current, S extends { pipeline: infer Child } ? Child : Routes<S>>
          : S extends { stepType: 'util/branches'; branches: infer Branches }
            ? string extends keyof Branches
              ? Untyped
              : BranchesOutput<Current, Branches>
            : Untyped

/** The output of the last step. A list whose length the compiler does not know is not followed. */
export type FinalOutput<Current, Steps> = Steps extends readonly [infer First, ...infer Rest]
  ? FinalOutput<NextInput<Current, First>, Rest>
  : Steps extends readonly []
    ? Current
    : Untyped

type StepInput<S> =
  S extends StepDefinition<infer Input>
    ? IsUntyped<Input> extends true
      ? unknown
      : Input
    : S extends { stepType: 'util/child-pipeline' | 'util/loop'; pipeline: infer Child }
      ? ChildInput<Child>
      : S extends { stepType: 'util/child-pipeline'; field: infer Field extends string }
        ? ChildInput<Routes<S>> &
            (S extends { defaultPipeline: {} } ? unknown : string extends Field ? unknown : Record<Field, unknown>)
        : S extends { stepType: 'util/parallel'; pipeline: infer Child; over: infer Over extends string }
          ? string extends Over
            ? unknown
            : Record<Over, readonly ChildInput<Child>[]>
          : S extends { stepType: 'util/branches'; branches: infer Branches }
            ? BranchesInput<Branches>
            : unknown

declare const original: unique symbol
type Original = { [original]: true }
type MayPassThrough<S> =
  IsUntyped<NextInput<Original, S>> extends true
    ? false
    : Original extends Extract<NextInput<Original, S>, Original>
      ? true
      : false

type OmitFromEach<T, Key extends PropertyKey> = unknown extends T
  ? unknown
  : T extends unknown
    ? Flat<Omit<T, Key>>
    : never

/** The input that `Steps` requires: the intersection over each step that may receive it. */
export type RequiredInput<Steps, Accumulated = unknown> = Steps extends readonly [infer First, ...infer Rest]
  ? MayPassThrough<First> extends true
    ? RequiredInput<Rest, Accumulated & StepInput<First>>
    : First extends { stepType: 'util/branches'; branches: infer Branches }
      ? Accumulated & StepInput<First> & OmitFromEach<RequiredInput<Rest>, keyof Branches>
      : Accumulated & StepInput<First>
  : Accumulated
