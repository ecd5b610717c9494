/** The payment provider's SDK that the guides import. */
export declare const psp: {
  charge(order: { amount: number; card: string }, idempotencyKey: string): Promise<{ id: string }>
  refund(chargeId: string, idempotencyKey: string): Promise<void>
  voidByKey(idempotencyKey: string): Promise<void>
  transfer(iban: string, amount: number, reference: string): Promise<{ id: string }>
  findTransfer(reference: string): Promise<{ id: string } | undefined>
}
