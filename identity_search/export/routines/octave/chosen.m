function y = chosen(condition, holds, fails)
    % One value where the condition holds and the other elsewhere, even if the one that is discarded is NaN.
    shape = joint_size(size(condition), size(holds), size(fails));
    condition = repeated_to(condition, shape);
    holds = repeated_to(holds, shape);
    y = repeated_to(fails, shape);
    y(condition) = holds(condition);
    if isa(holds, 'single')
        y = single(y);
    end
end
