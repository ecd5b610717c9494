import type { App } from './app.ts'

type AppTypes<A extends App> = NonNullable<A['~types']>

/** The pipelines that a caller can start. */
export type PipelineName<A extends App> = keyof AppTypes<A> & string

/** The `data` that starts a pipeline. */
export type InputOf<A extends App, Name extends PipelineName<A>> = AppTypes<A>[Name]['input']

/** The `data` of a pipeline's summary, once its status is `success`. */
export type OutputOf<A extends App, Name extends PipelineName<A>> = AppTypes<A>[Name]['output']
