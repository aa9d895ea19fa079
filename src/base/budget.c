#include "base/budget.h"

void budget_init(struct budget *budget, struct budget *whole, size_t limit)
{
    budget->whole = whole;
    budget->limit = limit;
    atomic_init(&budget->used, 0);
}

bool budget_try_take(struct budget *budget, size_t size)
{
    size_t before = atomic_fetch_add(&budget->used, size);
    budget_take(budget->whole, size);
    if (before == 0 || !budget_exceeded(budget))
        return true;
    budget_give(budget, size);
    return false;
}

void budget_take(struct budget *budget, size_t size)
{
    for (; budget; budget = budget->whole)
        atomic_fetch_add(&budget->used, size);
}

void budget_give(struct budget *budget, size_t size)
{
    for (; budget; budget = budget->whole) {
        size_t before = atomic_fetch_sub(&budget->used, size);
        ASSERT(before >= size);
    }
}

bool budget_exceeded(const struct budget *budget)
{
    for (; budget; budget = budget->whole) {
        if (atomic_load(&budget->used) > budget->limit)
            return true;
    }
    return false;
}
